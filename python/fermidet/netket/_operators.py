"""Reading NetKet's fermionic operators, once for each."""

import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import netket as nk
import netket.experimental as nkx
import numpy as np
from netket._src.operator.particle_number_conserving_fermionic.conversion import pnc_format_to_fermiop_helper
from netket.operator._sum.discrete_jax_operator import SumDiscreteJaxOperator

from fermidet.netket._fallback import fall_back
from fermidet.netket._terms import Product, Terms, UnservedError, compile_terms

# By exact type, because a subclass may compute anything.
_OF_PRODUCTS = (nk.operator.FermionOperator2ndJax, nk.operator.FermionOperator2ndNumba)
_BY_SPIN = (nkx.operator.ParticleNumberAndSpinConservingFermioperator2nd, nk.operator.FermiHubbardJax)
_BY_MODE = (nkx.operator.ParticleNumberConservingFermioperator2nd,)


def _tabulated_products(operator: Any) -> Iterator[tuple[Product, Any]]:
    """An operator that conserves particles holds tables over sites, each for some spins or pairs of spins."""
    for name, tables in operator._operator_data.items():
        for key, table in tables.items():
            products, weights = pnc_format_to_fermiop_helper(*jax.device_get(table))
            weights = np.ravel(weights)
            if products.size == 0:
                yield (), weights.sum()
                continue
            products, weights = products[weights != 0].astype(np.int64), weights[weights != 0]
            for spins in key[1] if type(operator) in _BY_SPIN else (0,):
                # A table for two spins stands for a hop of the first, times a hop of the second.
                mixed = name.startswith("mixed")
                own = products[:, [0, 2, 1, 3]] if mixed else products.copy()
                own[..., 0] += operator.hilbert.n_orbitals * (np.repeat(spins, 2) if mixed else spins)
                yield from zip(own.tolist(), weights.tolist(), strict=True)


def _products(operator: Any) -> Iterator[tuple[Product, Any]]:
    if type(operator) in _OF_PRODUCTS:
        for product, weight in operator.operators.items():
            yield [(int(mode), int(creates)) for mode, creates in product], np.asarray(weight).item()
    elif type(operator) in _BY_SPIN + _BY_MODE:
        yield from _tabulated_products(operator)
    elif type(operator) is SumDiscreteJaxOperator:
        for part, coefficient in zip(operator.operators, np.asarray(operator.coefficients).tolist(), strict=True):
            yield from ((product, coefficient * weight) for product, weight in _products(part))
    else:
        raise UnservedError(f"an operator of type {type(operator).__name__}")


def _contents(operator: Any) -> Any:
    """Whatever can change in place."""
    if type(operator) in _OF_PRODUCTS:
        return operator.terms, np.array(operator.weights).tobytes()
    if type(operator) is SumDiscreteJaxOperator:
        return np.asarray(operator.coefficients).tobytes(), [(id(part), _contents(part)) for part in operator.operators]
    return None


class _Reading(NamedTuple):
    contents: Any
    terms: Terms | None
    for_jax: Any  # None if the operator itself can enter `jit`


_readings: dict[int, _Reading] = {}


def _read(operator: Any, contents: Any) -> _Reading:
    try:
        products = list(_products(operator))
        # A sum's own type need not hold its weights.
        dtype = np.result_type(operator.dtype, np.float32, *{type(weight)() for _, weight in products})
        with jax.ensure_compile_time_eval():
            terms = compile_terms(products, operator.hilbert.size, dtype)
    except UnservedError as cause:
        fall_back(str(cause))
        return _Reading(contents, None, None)
    enters = isinstance(operator, nk.operator.DiscreteJaxOperator)
    return _Reading(contents, terms, None if enters else operator.to_jax_operator())


def read(operator: Any) -> tuple[Terms, Any] | None:
    """An operator's terms and its form for JAX, or None if it cannot be served."""
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(operator)):
        fall_back("an operator that is being traced")
        return None
    key, contents = id(operator), _contents(operator)
    if key not in _readings or _readings[key].contents != contents:
        if key not in _readings:
            weakref.finalize(operator, _readings.pop, key, None)
        _readings[key] = _read(operator, contents)
    _, terms, for_jax = _readings[key]
    return None if terms is None else (terms, operator if for_jax is None else for_jax)
