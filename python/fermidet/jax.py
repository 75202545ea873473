"""`slogdet` and `inv` that stand in for those of `jax.numpy.linalg`.

They have derivatives of any order, in forward and reverse mode, all from one factorisation, and they work under `jit`
and `vmap`. XLA calls the C library directly, on its own stream.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from fermidet import MAX_ORDER, SlogdetResult, _native

__all__ = ["inv", "slogdet"]

_TARGET = "fermidet_factor"
_TYPES = (np.float32, np.float64, np.complex64, np.complex128)

if not hasattr(_native, "XLA_HANDLERS"):
    raise ImportError("fermidet was built without the headers of jaxlib: install jax, then build fermidet again")
for _platform, _handler in _native.XLA_HANDLERS.items():
    jax.ffi.register_ffi_target(_TARGET, _handler, platform=_platform)


def _call(a: Array, with_dual: bool) -> tuple[Array, ...]:
    """The sign, logabsdet and, if wanted, the *dual*, which is the transposed inverse."""
    # Models of the results, which are never computed. Unlike bare shapes, they vary over a mesh as `a` does.
    scalar = a.sum((-2, -1))
    scratch = jnp.stack([scalar.real] * 6, axis=-1)  # room for three doubles, a type that JAX may not have
    results = [scalar, scalar.real, scratch, *([a] if with_dual else [])]
    sign, logabsdet, _, *dual = jax.ffi.ffi_call(_TARGET, results, vmap_method="expand_dims")(a)
    return sign, logabsdet, *dual


def _push_forward(sign: Array, dual: Array, tangent: Array) -> tuple[Array, Array]:
    """The tangents of the sign and logabsdet."""
    trace = (dual * tangent).sum((-2, -1))
    return (1j * sign * trace.imag if jnp.iscomplexobj(sign) else jnp.zeros_like(sign)), trace.real


@jax.custom_jvp
def _factor(a: Array) -> tuple[Array, ...]:
    return _call(a, with_dual=True)


@_factor.defjvp
def _factor_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    sign, logabsdet, dual = _factor(*primals)
    # A GPU would otherwise multiply single precision in TF32.
    of_dual = -jnp.matmul(jnp.matmul(dual, tangents[0].mT, precision="highest"), dual, precision="highest")
    return (sign, logabsdet, dual), (*_push_forward(sign, dual, *tangents), of_dual)


@jax.custom_jvp
def _slogdet(a: Array) -> tuple[Array, ...]:
    return _call(a, with_dual=False)


@_slogdet.defjvp
def _slogdet_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    sign, logabsdet, dual = _factor(*primals)
    return (sign, logabsdet), _push_forward(sign, dual, *tangents)


def _matrices(a: ArrayLike) -> Array:
    a = jnp.asarray(a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError(f"`a` has shape {a.shape}, and must be square: (..., n, n)")
    if a.shape[-1] > MAX_ORDER:
        raise ValueError(f"`a` has shape {a.shape}, and must have at most {MAX_ORDER} rows and columns")
    if not jnp.issubdtype(a.dtype, jnp.inexact):
        return a.astype(np.float64 if a.dtype.itemsize == 8 else np.float32)
    if a.dtype not in _TYPES:
        raise TypeError(f"`a` has type {a.dtype}, and must be float32, float64, complex64 or complex128")
    return a


@jax.jit
def _jitted_slogdet(a: Array) -> SlogdetResult:
    return SlogdetResult(*_slogdet(a))


@jax.jit
def _jitted_inv(a: Array) -> Array:
    return _factor(a)[2].mT


def slogdet(a: ArrayLike) -> SlogdetResult:
    """The named pair `(sign, logabsdet)` of each matrix of `a`, (..., n, n).

    A singular matrix has 0 and -inf, and NaN for its derivatives.
    """
    result: SlogdetResult = _jitted_slogdet(_matrices(a))
    return result


def inv(a: ArrayLike) -> Array:
    """The inverse of each matrix of `a`, (..., n, n); all NaN for one that is singular or not finite."""
    inverse: Array = _jitted_inv(_matrices(a))
    return inverse
