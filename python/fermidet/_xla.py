"""JAX's primitives for determinants, Pfaffians and inverses, and their derivatives."""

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

# ---- The functions


def _call_types(a: Any, *, dual: bool, cofactors: bool) -> list[Any]:
    """binding/xla_matrix.cpp describes the results."""
    return [*determinants(a), *([matrix(a), each(a, np.int32)] if dual else [])]


def _factor_types(a: Any, *, strict: bool) -> list[Any]:
    return [matrix(a), *sign_and_logarithm(a)]


class Family:
    """The primitives of the determinant or, with `skew`, of the skew part's Pfaffian.

    A value alone is a third of the work, so `slog_p` and `value_p` each have a second primitive for their derivatives.
    """

    def __init__(self, skew: bool) -> None:
        name, suffix = ("pf", "_skew") if skew else ("det", "")
        self._call = call_on_matrices(f"factor{suffix}", _call_types, "dual", "cofactors")
        self.slog_p = on_matrices(f"slog{name}", sign_and_logarithm, self._run_slog)
        self.factor_p = on_matrices(f"factor{suffix}", _factor_types, self._run_factor)
        self.value_p = on_matrices(name, lambda a: [each(a)], self._run_value)
        self.cofactors_p = on_matrices(
            f"cofactors{suffix}", lambda a: [each(a), matrix(a), matrix(a)], self._run_cofactors
        )
        self.rules = Rules(
            xp=jnp,
            matmul=functools.partial(jnp.matmul, precision="highest"),  # a GPU would multiply single precision in TF32
            weigh=_weigh,
            positions=lambda a: jnp.arange(a.shape[-1]),
            factor=lambda a: self.factor_p.bind(a, strict=True),
            skew=skew,
        )
        ad.primitive_jvps[self.slog_p] = self._slog_jvp
        ad.primitive_jvps[self.factor_p] = self._factor_jvp
        ad.primitive_jvps[self.value_p] = self._value_jvp
        ad.primitive_jvps[self.cofactors_p] = self._cofactors_jvp

    def _run_slog(self, a: Array) -> Any:
        return self._call(a, dual=False, cofactors=False)[:2]

    def _run_factor(self, a: Array, *, strict: bool) -> list[Array]:
        """The dual, sign and logarithm. If `strict`, the dual is NaN also where singular to working precision."""
        sign, logarithm, _, dual, info = self._call(a, dual=True, cofactors=False)
        return [jnp.where(info[..., None, None] == 0, dual, jnp.nan) if strict else dual, sign, logarithm]

    def _run_value(self, a: Array) -> list[Array]:
        sign, logarithm = self._run_slog(a)
        return [sign * jnp.exp(logarithm).astype(sign.dtype)]

    def _run_cofactors(self, a: Array) -> list[Array]:
        sign, logarithm, _, found, info = self._call(a, dual=True, cofactors=True)
        return list(self.rules.cofactors(found, sign, logarithm, info))

    def _of_sign_and_logarithm(self, dual: Array, sign: Array, tangent: Array) -> list[Any]:
        trace = self.rules.of_determinant(dual, tangent)
        if not jnp.iscomplexobj(sign):
            return [no_tangent(sign), trace]
        return [self.rules.times_sign(1j * trace.imag, sign), trace.real]

    def _slog_jvp(self, primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[list[Array], list[Any]]:
        dual, sign, logarithm = self.factor_p.bind(*primals, strict=False)
        return [sign, logarithm], self._of_sign_and_logarithm(dual, sign, *tangents)

    def _factor_jvp(
        self, primals: Sequence[Array], tangents: Sequence[Array], *, strict: bool
    ) -> tuple[list[Array], list[Any]]:
        dual, sign, logarithm = self.factor_p.bind(*primals, strict=strict)
        of_dual = self.rules.of_dual(dual, *tangents)
        return [dual, sign, logarithm], [of_dual, *self._of_sign_and_logarithm(dual, sign, *tangents)]

    def _value_jvp(self, primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[list[Array], list[Any]]:
        value, cofactors, _ = self.cofactors_p.bind(*primals)
        return [value], [self.rules.of_determinant(cofactors, *tangents)]

    def _cofactors_jvp(self, primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[list[Array], list[Any]]:
        value, cofactors, guide = self.cofactors_p.bind(*primals)
        of_value = self.rules.of_determinant(cofactors, *tangents)
        of_cofactors = self.rules.of_cofactors(primals[0], guide, tangents[0])
        return [value, cofactors, guide], [of_value, of_cofactors, no_tangent(guide)]


DETERMINANTS = Family(skew=False)
PFAFFIANS = Family(skew=True)
