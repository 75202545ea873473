"""JAX's primitives for determinants and inverses, and their derivatives."""

import functools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from fermidet._derivatives import Rules
from fermidet._ffi import call_on_matrices, determinants, each, matrix, no_tangent, on_matrices, sign_and_logarithm

# ---- The call of the C library. binding/xla_matrix.cpp describes its results.


def _call_types(a: Any, *, dual: bool, cofactors: bool) -> list[Any]:
    return [*determinants(a), *([matrix(a), each(a, np.int32)] if dual else [])]


_call = call_on_matrices("factor", _call_types, "dual", "cofactors")

# ---- A product that is linear in both factors, and zero wherever the first is

weigh_p = Primitive("fermidet_weigh")


def _weigh(weight: Array, x: Array) -> Any:
    return weigh_p.bind(*jnp.broadcast_arrays(weight, x))


def _run_weigh(weight: Array, x: Array) -> Array:
    return jnp.where(weight == 0, 0, weight * x)


def _batch_weigh(operands: Sequence[Array], axes: Sequence[int | None]) -> tuple[Array, int]:
    moved = (x[None] if axis is None else jnp.moveaxis(x, axis, 0) for x, axis in zip(operands, axes, strict=True))
    return _weigh(*moved), 0


def _transpose_weigh(cotangent: Any, weight: Any, x: Any) -> tuple[Any, Any]:
    if type(cotangent) is ad.Zero:
        return None, None
    return (_weigh(cotangent, x), None) if ad.is_undefined_primal(weight) else (None, _weigh(weight, cotangent))


weigh_p.def_impl(_run_weigh)
weigh_p.def_abstract_eval(lambda weight, x: x.update(weak_type=False))
mlir.register_lowering(weigh_p, mlir.lower_fun(_run_weigh, multiple_results=False))
batching.primitive_batchers[weigh_p] = _batch_weigh
ad.defjvp(weigh_p, lambda tangent, weight, x: _weigh(tangent, x), lambda tangent, weight, x: _weigh(weight, tangent))
ad.primitive_transposes[weigh_p] = _transpose_weigh

RULES = Rules(
    xp=jnp,
    matmul=functools.partial(jnp.matmul, precision="highest"),  # a GPU would multiply single precision in TF32
    weigh=_weigh,
    positions=lambda a: jnp.arange(a.shape[-1]),
    factor=lambda a: factor_p.bind(a, strict=True),
)

# ---- The functions. A determinant alone is a third of the work, so each has a second primitive for its derivatives.


def _run_slogdet(a: Array) -> Any:
    return _call(a, dual=False, cofactors=False)[:2]


def _run_factor(a: Array, *, strict: bool) -> list[Array]:
    """The dual, sign and logabsdet. If `strict`, the dual is NaN also for a matrix singular to working precision."""
    sign, logabsdet, _, dual, info = _call(a, dual=True, cofactors=False)
    return [jnp.where(info[..., None, None] == 0, dual, jnp.nan) if strict else dual, sign, logabsdet]


def _run_det(a: Array) -> list[Array]:
    sign, logabsdet = _run_slogdet(a)
    return [sign * jnp.exp(logabsdet).astype(sign.dtype)]


def _run_cofactors(a: Array) -> list[Array]:
    sign, logabsdet, _, found, info = _call(a, dual=True, cofactors=True)
    return list(RULES.cofactors(found, sign, logabsdet, info))


slogdet_p = on_matrices("slogdet", sign_and_logarithm, _run_slogdet)
factor_p: Primitive = on_matrices("factor", lambda a, strict: [matrix(a), *sign_and_logarithm(a)], _run_factor)
det_p = on_matrices("det", lambda a: [each(a)], _run_det)
cofactors_p = on_matrices("cofactors", lambda a: [each(a), matrix(a), matrix(a)], _run_cofactors)


def _of_sign_and_logarithm(dual: Array, sign: Array, tangent: Array) -> list[Any]:
    trace = RULES.of_determinant(dual, tangent)
    if not jnp.iscomplexobj(sign):
        return [no_tangent(sign), trace]
    return [RULES.times_sign(1j * trace.imag, sign), trace.real]


def _slogdet_jvp(primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[list[Array], list[Any]]:
    dual, sign, logabsdet = factor_p.bind(*primals, strict=False)
    return [sign, logabsdet], _of_sign_and_logarithm(dual, sign, *tangents)


def _factor_jvp(primals: Sequence[Array], tangents: Sequence[Array], *, strict: bool) -> tuple[list[Array], list[Any]]:
    dual, sign, logabsdet = factor_p.bind(*primals, strict=strict)
    return [dual, sign, logabsdet], [RULES.of_dual(dual, *tangents), *_of_sign_and_logarithm(dual, sign, *tangents)]


def _det_jvp(primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[list[Array], list[Any]]:
    det, cofactors, _ = cofactors_p.bind(*primals)
    return [det], [RULES.of_determinant(cofactors, *tangents)]


def _cofactors_jvp(primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[list[Array], list[Any]]:
    det, cofactors, guide = cofactors_p.bind(*primals)
    of_cofactors = RULES.of_cofactors(primals[0], guide, tangents[0])
    return [det, cofactors, guide], [RULES.of_determinant(cofactors, *tangents), of_cofactors, no_tangent(guide)]


ad.primitive_jvps[slogdet_p] = _slogdet_jvp
ad.primitive_jvps[factor_p] = _factor_jvp
ad.primitive_jvps[det_p] = _det_jvp
ad.primitive_jvps[cofactors_p] = _cofactors_jvp
