"""`slogdet`, `det` and `inv` that stand in for those of `jax.numpy.linalg`, and walks and ratios on a lattice.

All work under `jit` and `vmap`, and a sharded batch stays sharded. XLA calls the C library directly, on its own stream.
The functions of matrices have derivatives of any order, in forward and reverse mode and under folx's
`forward_laplacian`.
"""

import functools
import importlib
import importlib.util
import warnings

import jax
from jax import Array
from jax.typing import ArrayLike

from fermidet import SlogdetResult
from fermidet._ffi import matrices, whole
from fermidet._xla import DETERMINANTS
from fermidet._xla_lattice import WalkResult, lattice_ratios, lattice_walk
from fermidet._xla_pfaffian import pf, slogpf

__all__ = ["WalkResult", "det", "inv", "lattice_ratios", "lattice_walk", "pf", "slogdet", "slogpf"]

# Now and not at a first call: JAX keeps traces, so a function that meets folx later may never come here again.
try:
    if importlib.util.find_spec("folx"):
        importlib.import_module("fermidet._folx")
except Exception as _error:  # such as a folx that is too old for this JAX
    warnings.warn(f"fermidet.jax has no rules for folx, which failed to load: {_error!r}", stacklevel=2)


@jax.jit
def _jitted_slogdet(a: Array) -> SlogdetResult:
    return SlogdetResult(*DETERMINANTS.slog_p.bind(whole(a)))


@jax.jit
def _jitted_det(a: Array) -> Array:
    result: Array = (DETERMINANTS.value_p if a.shape[-1] else DETERMINANTS.slog_p).bind(whole(a))[0]
    return result


@functools.partial(jax.jit, static_argnums=1)
def _jitted_inv(a: Array, check: bool) -> Array:
    dual: Array = DETERMINANTS.factor_p.bind(whole(a), strict=check)[0]
    return dual.mT


def slogdet(a: ArrayLike) -> SlogdetResult:
    """The named pair `(sign, logabsdet)` of each matrix of `a`, (..., n, n).

    A singular matrix has 0 and -inf. Its derivatives are NaN, or zero if `where` masks it out.
    """
    result: SlogdetResult = _jitted_slogdet(matrices(a))
    return result


def det(a: ArrayLike) -> Array:
    """The determinant of each matrix of `a`, (..., n, n).

    Its derivative is the cofactor matrix, at any rank. Below rank n - 1, higher derivatives may be NaN.
    """
    result: Array = _jitted_det(matrices(a))
    return result


def inv(a: ArrayLike, *, check: bool = True) -> Array:
    """The inverse of each matrix of `a`, (..., n, n); all NaN for one that is singular or not finite.

    Args:
        a: the matrices.
        check: if False, a matrix that is singular only to working precision keeps its inverse, which may have no
            correct digit.
    """
    inverse: Array = _jitted_inv(matrices(a), bool(check))
    return inverse
