"""What all of JAX's calls of the C library share: their types, batching and sharding. binding/xla.hpp answers them.

`jax.ffi.ffi_call` cannot tell XLA which axes are a batch, and folx cannot be given a rule for a `jax.custom_jvp`.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.interpreters import ad, batching, mlir
from jax.typing import ArrayLike

from fermidet import MAX_ORDER, _native

_TYPES = (np.float32, np.float64, np.complex64, np.complex128)

if not hasattr(_native, "XLA_HANDLERS"):
    raise ImportError("fermidet was built without the headers of jaxlib: install jax, then build fermidet again")
for _work in _native.XLA_WORKS:
    for _platform, _handler in _native.XLA_HANDLERS.items():
        jax.ffi.register_ffi_target(f"fermidet_{_work}", _handler, platform=_platform)
    jax.ffi.register_ffi_target_as_batch_partitionable(f"fermidet_{_work}")


def _sharding_rule(operands: Sequence[Any], results: Sequence[Any], batch: int) -> Any:
    """For Shardy: all the arrays share their batch axes. No other axis may be split."""
    sizes = list(operands[0].shape[:batch])
    axes = []
    for array in (*operands, *results):
        axes.append([*range(batch), *range(len(sizes), len(sizes) + array.ndim - batch)])
        sizes += array.shape[batch:]
    names = [chr(ord("i") + i) if i < 18 else f"z_{i - 17}" for i in range(len(sizes))]
    arrays = [f"[{', '.join(names[i] for i in own)}]" for own in axes]
    sides = f"({', '.join(arrays[: len(operands)])})->({', '.join(arrays[len(operands) :])})"
    lengths = ", ".join(f"{name}={size}" for name, size in zip(names, sizes, strict=True))
    whole = ", ".join(names[batch:])
    return ir.Attribute.parse(f"#sdy.op_sharding_rule<{sides} {{{lengths}}} need_replication={{{whole}}}, custom>")


def lower_call(context: Any, work: str, batch: int, operands: Sequence[Any], options: Sequence[float]) -> Any:
    """Lowers a call of the `XlaWork` of that name. The first `batch` axes of all its arrays may be sharded."""
    attributes = {"mhlo.frontend_attributes": ir.DictAttr.get({"num_batch_dims": ir.StringAttr.get(str(batch))})}
    if all(isinstance(length, int) and length > 0 for array in context.avals_in for length in array.shape):
        attributes["sdy.sharding_rule"] = _sharding_rule(context.avals_in, context.avals_out, batch)
    lower = jax.ffi.ffi_lowering(f"fermidet_{work}", extra_attributes=attributes)
    return lower(context, *operands, work=work, options=np.array(options, np.float64))


def no_tangent(result: Array) -> Any:
    return ad.Zero(jax.typeof(result).to_tangent_aval())


def inexact(a: ArrayLike, name: str) -> Array:
    """An argument in one of the four scalar types."""
    a = jnp.asarray(a)
    if not jnp.issubdtype(a.dtype, jnp.inexact):
        return a.astype(np.float64 if a.dtype.itemsize == 8 else np.float32)
    if a.dtype not in _TYPES:
        raise TypeError(f"`{name}` has type {a.dtype}, and must be float32, float64, complex64 or complex128")
    return a


def whole(a: Array, axes: int = 2) -> Array:
    """The last `axes` axes on one device, if explicit axes of a mesh split them."""
    sharding = jax.typeof(a).sharding
    spec = tuple(sharding.spec)
    if not any(spec[a.ndim - axes :]):
        return a
    moved: Array = jax.sharding.reshard(a, sharding.update(spec=jax.sharding.PartitionSpec(*spec[: a.ndim - axes])))
    return moved


# ---- Functions of a batch of matrices


def matrices(a: ArrayLike) -> Array:
    """The argument `a`, checked."""
    a = jnp.asarray(a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError(f"`a` has shape {a.shape}, and must be square: (..., n, n)")
    if a.shape[-1] > MAX_ORDER:
        raise ValueError(f"`a` has shape {a.shape}, and must have at most {MAX_ORDER} rows and columns")
    return inexact(a, "a")


def each(a: Any, dtype: Any = None, *shape: int) -> Any:
    """The type of an array of `shape` for each matrix, which lies and varies over a mesh as the batch does."""
    spec = jax.sharding.PartitionSpec(*tuple(a.sharding.spec)[: a.ndim - 2], *[None] * len(shape))
    sharding = a.sharding.update(spec=spec)
    return a.update(shape=a.shape[:-2] + shape, dtype=np.dtype(dtype or a.dtype), sharding=sharding, weak_type=False)


def matrix(a: Any) -> Any:
    return each(a, a.dtype, *a.shape[-2:])


def sign_and_logarithm(a: Any) -> list[Any]:
    return [each(a), each(a, np.finfo(a.dtype).dtype)]


def on_matrices(name: str, types: Callable[..., list[Any]], run: Callable[..., Sequence[Array]]) -> Primitive:
    """A primitive that takes a batch of matrices and has several results for each."""
    primitive = Primitive(f"fermidet_{name}")
    primitive.multiple_results = True
    primitive.def_abstract_eval(types)
    primitive.def_impl(run)
    mlir.register_lowering(primitive, mlir.lower_fun(run, multiple_results=True))

    def batched(operands: Sequence[Array], axes: Sequence[int], **options: Any) -> tuple[Any, list[int]]:
        results = primitive.bind(jnp.moveaxis(operands[0], axes[0], 0), **options)
        return results, [0] * len(results)

    batching.primitive_batchers[primitive] = batched
    return primitive


def determinants(a: Any) -> list[Any]:
    """The types of the three results that `XlaDeterminants` stands for."""
    return [*sign_and_logarithm(a), each(a, np.int32, 6)]  # room for three doubles, a type that JAX may not have


def call_on_matrices(work: str, types: Callable[..., list[Any]], *names: str) -> Callable[..., Any]:
    """A function of matrices, and of static options with these names, which the `XlaWork` gets in this order."""

    @functools.partial(jax.jit, static_argnames=names)
    def call(a: Array, **options: float) -> Any:
        return primitive.bind(a, **options)

    def run(a: Array, **options: float) -> Any:
        with jax.disable_jit(False):
            return call(a, **options)

    def lower(context: Any, a: Any, **options: float) -> Any:
        return lower_call(context, work, context.avals_in[0].ndim - 2, [a], [options[name] for name in names])

    primitive = on_matrices(f"call_{work}", types, run)
    mlir.register_lowering(primitive, lower)
    return call
