"""The rules by which folx carries a Jacobian and a Laplacian through `fermidet.jax`. Importing this registers them.

With T the derivative of a matrix by one coordinate and G its dual, log det has the derivative tr(T G^T), and the second
derivative -tr(T G^T T G^T). A Pfaffian has half of each, with the skew part of T. Without a rule, folx would form the
whole Hessian by the entries.
"""

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import folx
import jax.numpy as jnp
import numpy as np
from folx.api import FwdJacobian, FwdLaplArray
from jax import Array

from fermidet._derivatives import Rules, inner, times_determinant
from fermidet._jacobians import blocks_of, trace, trace_of_product
from fermidet._xla import DETERMINANTS, PFAFFIANS, Family, weigh_p

_Operands: TypeAlias = Sequence[FwdLaplArray]


def _result(value: Array, jacobian: Array, laplacian: Array, missing: Array) -> FwdLaplArray:
    jacobian, laplacian = (jnp.where(missing, jnp.nan, x) for x in (jacobian, laplacian))
    return FwdLaplArray(value, FwdJacobian.from_dense(jacobian), laplacian)


def _counted(rules: Rules, a: FwdLaplArray) -> FwdLaplArray:
    """The matrix with the derivatives of the part that counts. A sparse Jacobian stays sparse."""
    if not rules.skew:
        return a
    data, coordinates = a.jacobian.data, a.jacobian.x0_idx
    data = jnp.broadcast_to(data, (len(data), *a.x.shape))
    if coordinates is None:
        jacobian = FwdJacobian.from_dense(rules.counted(data))
    else:
        coordinates = np.broadcast_to(coordinates, data.shape)
        coordinates = np.concatenate([coordinates, coordinates.swapaxes(-1, -2)])
        jacobian = FwdJacobian(jnp.concatenate([data, -data.mT]) / 2, coordinates)
    return FwdLaplArray(a.x, jacobian, rules.counted(a.laplacian))


def _sign_and_logarithm(rules: Rules, a: FwdLaplArray, dual: Array, sign: Array, logabs: Array) -> list[Any]:
    dual, missing = rules.without_nan(dual)
    missing = missing.any((-2, -1))
    blocks = blocks_of(a.jacobian, dual)
    jacobian = rules.share(trace(blocks))
    laplacian = rules.share((dual * a.laplacian).sum((-2, -1)) - trace_of_product(blocks, blocks))
    logarithm = _result(logabs, jacobian.real, laplacian.real, missing)
    if not jnp.iscomplexobj(sign):
        return [sign, logarithm]
    phase, finite = jacobian.imag, jnp.where(missing, 0, sign)
    return [_result(sign, 1j * finite * phase, finite * (1j * laplacian.imag - (phase**2).sum(0)), missing), logarithm]


def _slog(family: Family, operands: _Operands, options: dict[str, Any], sparsity_threshold: int) -> list[Any]:
    a = _counted(family.rules, operands[0])
    return _sign_and_logarithm(family.rules, a, *family.factor_p.bind(a.x, strict=False))


def _factor(family: Family, operands: _Operands, options: dict[str, Any], sparsity_threshold: int) -> list[Any]:
    rules = family.rules
    a, matmul = _counted(rules, operands[0]), rules.matmul
    dual, sign, logabs = family.factor_p.bind(a.x, **options)
    finite, missing = rules.without_nan(dual)
    steps = matmul(a.jacobian.dense_array, finite.mT).mT
    twice = jnp.einsum("k...ij,k...jl->...il", steps, steps, precision="highest")
    laplacian = matmul(2 * twice - matmul(finite, a.laplacian.mT), finite)
    of_dual = _result(dual, -matmul(steps, finite), laplacian, missing)
    return [of_dual, *_sign_and_logarithm(rules, a, dual, sign, logabs)]


def _value(family: Family, operands: _Operands, options: dict[str, Any], sparsity_threshold: int) -> list[Any]:
    rules = family.rules
    a, share = _counted(rules, operands[0]), rules.share
    value, _, guide = family.cofactors_p.bind(a.x)
    sign, root, schur, dual, outer, missing = rules.minor(a.x, guide)
    whole = schur * dual + outer
    first, second = blocks_of(a.jacobian, dual), blocks_of(a.jacobian, whole + outer)
    curvature = share((trace(first) * trace(second)).sum(0)) - trace_of_product(first, second)
    sign, root, schur, missing, along = (x[..., 0, 0] for x in (sign, root, schur, missing, inner(whole, a.laplacian)))
    jacobian = times_determinant(sign, root, share(schur * trace(first) + trace(second)) / 2)
    laplacian = times_determinant(sign, root, share(along + curvature))
    # Where no minor has an inverse the first derivative is zero, and only the second is missing.
    jacobian = jnp.where(jnp.isnan(value), jnp.nan, jacobian)
    return [FwdLaplArray(value, FwdJacobian.from_dense(jacobian), jnp.where(missing, jnp.nan, laplacian))]


def _cofactors(family: Family, operands: _Operands, options: dict[str, Any], sparsity_threshold: int) -> list[Any]:
    """Met only where the function itself differentiates `det` or `pf`."""
    general = folx.wrap_forward_laplacian(lambda a: family.cofactors_p.bind(a)[1], name="cofactors")
    value = _value(family, operands, options, sparsity_threshold)
    return [*value, general(operands, options, sparsity_threshold), family.cofactors_p.bind(operands[0].x)[2]]


for _family in (DETERMINANTS, PFAFFIANS):
    folx.register_function(_family.slog_p, functools.partial(_slog, _family))
    folx.register_function(_family.factor_p, functools.partial(_factor, _family))
    folx.register_function(_family.value_p, functools.partial(_value, _family))
    folx.register_function(_family.cofactors_p, functools.partial(_cofactors, _family))
folx.register_function(weigh_p, folx.wrap_forward_laplacian(DETERMINANTS.rules.weigh, in_axes=(), name="weigh"))
