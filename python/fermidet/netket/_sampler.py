"""NetKet's Metropolis sampler of hops, with whole chains in one call."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import netket as nk
import numpy as np
from jax import Array
from netket.sampler.rules import FermionHopRule
from netket.utils import struct
from numpy.typing import NDArray

from fermidet.jax import lattice_walk
from fermidet.netket._fallback import fall_back
from fermidet.netket._models import Served, serve

# A device holds the random numbers of at most this many steps at a time, or of one sweep.
_STEPS_AT_ONCE = 2**21


def _share_that_applies(hilbert: Any, hops: NDArray[Any]) -> float:
    """The share of the hops that have one particle at their two ends, on average over the space."""
    counts = hilbert.n_fermions_per_spin
    if None in counts:
        counts = (hilbert.size / 2 if hilbert.n_fermions is None else hilbert.n_fermions,)
    modes = hilbert.size // len(counts)
    blocks = hops // modes
    first, second = (np.array(counts) / modes)[blocks.T]
    in_one_block = np.where(blocks[:, 0] == blocks[:, 1], modes / max(modes - 1, 1), 1)
    return float(np.mean((first + second - 2 * first * second) * in_one_block))


def _draw(key: Array, shape: tuple[int, ...], hops: int) -> tuple[Array, Array]:
    """Choices among the hops, and logarithms of uniform numbers."""
    for_choices, for_thresholds = jax.random.split(key)
    return jax.random.randint(for_choices, shape, 0, hops, np.int32), jnp.log(jax.random.uniform(for_thresholds, shape))


class MetropolisFermionHop(nk.sampler.MetropolisSampler):
    """Stands in for `netket.sampler.MetropolisFermionHop`, with the same arguments, state and distribution.

    NetKet draws among the hops that a configuration allows. This draws among all, and passes over those that do not
    apply. It draws so many that `sweep_size` of them apply in a random configuration, and the state's `n_steps` and
    `acceptance` count only those that did.
    """

    __module__ = "fermidet.netket"
    _share: float = struct.field(pytree_node=False, default=1.0)

    def __init__(
        self,
        hilbert: nk.hilbert.SpinOrbitalFermions,
        *,
        clusters: Any = None,
        graph: nk.graph.AbstractGraph | None = None,
        d_max: int = 1,
        spin_symmetric: bool = True,
        dtype: Any = np.int8,
        **kwargs: Any,
    ) -> None:
        clusters = None if clusters is None else np.asarray(clusters)
        rule = FermionHopRule(hilbert, clusters=clusters, graph=graph, d_max=d_max, spin_symmetric=spin_symmetric)
        hops = np.asarray(rule.clusters)
        if hops.ndim != 2 or hops.shape[1] != 2 or np.any((hops < 0) | (hops >= hilbert.size)):
            raise ValueError(f"`clusters` must be pairs of modes from 0 to {hilbert.size - 1}")
        hops = hops[hops[:, 0] != hops[:, 1]]
        if not len(hops):
            raise ValueError("there is no hop between two modes: give `clusters`, or a `graph` with edges")
        super().__init__(hilbert, FermionHopRule(hilbert, clusters=hops, spin_symmetric=False), dtype=dtype, **kwargs)
        self._share = _share_that_applies(hilbert, hops) or 1.0

    def _serve(self, machine: Any) -> Served | None:
        if type(self.rule) is FermionHopRule and self.rule.probabilities is None:
            return serve(machine)
        fall_back(f"a rule of type {type(self.rule).__name__}")
        return None

    def _reset(self, machine: Any, parameters: Any, state: Any) -> Any:
        return super()._reset(self._serve(machine) or machine, parameters, state)

    def _sample_next(self, machine: Any, parameters: Any, state: Any) -> Any:
        served = self._serve(machine)
        if served is None:
            return super()._sample_next(machine, parameters, state)
        _, state = self._walk(served, parameters, state, 1)
        return state, (state.σ, state.log_prob)

    def _sample_chain(
        self, machine: Any, parameters: Any, state: Any, chain_length: int, return_log_probabilities: bool = False
    ) -> Any:
        served = self._serve(machine)
        if served is None:
            return super()._sample_chain(machine, parameters, state, chain_length, return_log_probabilities)
        found, state = self._walk(served, parameters, state, chain_length)
        return (found if return_log_probabilities else found[0]), state

    @functools.partial(jax.jit, static_argnums=(1, 4))
    def _walk(self, served: Served, variables: Any, state: Any, length: int) -> tuple[tuple[Array, Array], Any]:
        """The samples (chains, length, M) with their log-probabilities, and the state after them."""
        parameters, hops = {"particles": served.particles, **served.parameters(variables)}, self.rule.clusters
        steps = math.ceil(self.sweep_size / self._share)

        def advance(state: Any, sweeps: int) -> tuple[Any, tuple[Array, Array]]:
            rng, key = jax.random.split(state.rng)
            choices, logarithms = _draw(key, (sweeps, len(state.σ), steps), len(hops))
            walk = lattice_walk(state.σ, hops, choices, logarithms / self.machine_pow, power=1, **parameters)
            log_prob = (self.machine_pow * walk.logabspsi).astype(state.log_prob.dtype)
            state = state.replace(
                σ=walk.occupied[-1],
                log_prob=log_prob[-1],
                rng=rng,
                n_accepted_proc=state.n_accepted_proc + walk.accepted.sum(0, state.n_accepted_proc.dtype),
                n_steps_proc=state.n_steps_proc + walk.applied.sum(dtype=state.n_steps_proc.dtype),
            )
            return state, (walk.occupied, log_prob)

        at_once = min(length, max(1, _STEPS_AT_ONCE // max(1, self.n_chains_per_rank * steps)))
        rounds, rest = divmod(length, at_once)
        state, stacked = jax.lax.scan(lambda state, _: advance(state, at_once), state, length=rounds)
        found = [jax.lax.collapse(x, 0, 2) for x in stacked]
        if rest:
            state, last = advance(state, rest)
            found = [jnp.concatenate(both) for both in zip(found, last, strict=True)]
        samples, log_probabilities = (nk.jax.sharding.shard_along_axis(x.swapaxes(0, 1), axis=0) for x in found)
        return (samples, log_probabilities), state
