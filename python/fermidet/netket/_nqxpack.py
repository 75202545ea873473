"""Tells nqxpack, through which NetKet's `SaveVariationalState` writes, how to store the sampler and the state.

nqxpack imports this module by itself, as pyproject.toml asks it to.
"""

import functools
from typing import Any

import numpy as np
from nqxpack._src.registry.netket import deserialize_vstate, serialize_mcstate
from nqxpack.registry import SaveOption, register_serialization

from fermidet.netket import MCState, MetropolisFermionHop


def _arguments(sampler: MetropolisFermionHop) -> dict[str, Any]:
    kept = ("hilbert", "rule", "sweep_size", "reset_chains", "n_chains", "chunk_size", "dtype")
    return {"machine_pow": np.asarray(sampler.machine_pow).item(), **{name: getattr(sampler, name) for name in kept}}


def _sampler(arguments: dict[str, Any]) -> Any:
    rule = arguments.pop("rule")
    return MetropolisFermionHop(clusters=rule.clusters, spin_symmetric=False, **arguments).replace(rule=rule)


register_serialization(MetropolisFermionHop, _arguments, _sampler)
register_serialization(
    MCState,
    serialize_mcstate,
    functools.partial(deserialize_vstate, MCState),
    options=[SaveOption("save_sample_cache", bool, default=False)],
)
