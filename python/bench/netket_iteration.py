"""Times NetKet with its own sampler and state, and with fermidet's: a whole iteration of its drivers, and two stages.

The problem is the Hubbard model at U = 4 on a half-filled square lattice, in double, from the Fermi sea with a
Gutzwiller factor. All but the options is at NetKet's defaults. Sampling is compared for each accepted hop.
"""

import argparse
import contextlib
import time
from collections.abc import Callable
from typing import Any

import fermidet
import fermidet.netket
import flax.linen as nn
import jax
import jax.numpy as jnp
import netket as nk
import numpy as np

GUTZWILLER = 0.5
DRIVERS: dict[str, Callable[..., Any]] = {
    "VMC": nk.driver.VMC,
    "VMC+SR": lambda *given, **named: nk.driver.VMC(*given, **named, preconditioner=nk.optimizer.SR(diag_shift=0.01)),
    "VMC_SR": lambda *given, **named: nk.driver.VMC_SR(*given, **named, diag_shift=0.01, mode="complex"),
    "VMC_SR-real": lambda *given, **named: nk.driver.VMC_SR(*given, **named, diag_shift=0.01, mode="real"),
}


class Gutzwiller(nn.Module):
    """`JastrowSlater` without a graph, from NetKet's parts alone."""

    hilbert: Any

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        down, up = jnp.split(x, 2, axis=-1)
        cost = self.param("jastrow", nn.initializers.zeros, (1,), float)
        return nk.models.Slater2nd(self.hilbert, name="slater")(x) - cost[0] * jnp.sum(down * up, -1, float)


def prepare(side: int, options: argparse.Namespace) -> tuple[Any, Any, Any]:
    """The Hamiltonian, NetKet's state and ours, with the same settled chains."""
    graph = nk.graph.Square(side)
    hilbert = nk.hilbert.SpinOrbitalFermions(side**2, s=1 / 2, n_fermions_per_spin=(side**2 // 2,) * 2)
    # Antiperiodic along one axis, which closes the shell.
    amplitudes = [-1.0 if abs(i - j) == side - 1 else 1.0 for i, j in graph.edges()]
    hopping = np.zeros((side**2, side**2))
    hopping[tuple(np.transpose(graph.edges()))] = amplitudes
    sea = np.linalg.eigh(-hopping - hopping.T)[1][:, : side**2 // 2]
    shared = {
        "n_samples": options.samples,
        "variables": {"params": {"slater": {"M": sea}, "jastrow": np.array([GUTZWILLER])}},
        "seed": 1,
    }
    chains = {"graph": graph, "n_chains": options.chains}
    sampler = nk.sampler.MetropolisFermionHop(hilbert, **chains)
    stock = nk.vqs.MCState(sampler, Gutzwiller(hilbert), chunk_size=options.chunk_size, **shared)
    sampler = fermidet.netket.MetropolisFermionHop(hilbert, **chains)
    ours = fermidet.netket.MCState(sampler, fermidet.netket.JastrowSlater(hilbert), **shared)
    ours.sample()
    stock.sampler_state = ours.sampler_state
    return nk.operator.FermiHubbardJax(hilbert, graph, t=amplitudes, U=4.0), stock, ours


def seconds(work: Callable[[], Any], options: argparse.Namespace) -> float:
    """The median of as many calls as fit in the time, after those that compile."""
    times: list[float] = []
    jax.block_until_ready(work())
    while sum(times) < options.seconds:
        start = options.clock()
        jax.block_until_ready(work())
        times.append(options.clock() - start)
    return float(np.median(times))


def report(label: str, theirs: float, ours: float, unit: str = "ms") -> None:
    scale = {"ms": 1e3, "us a hop": 1e6}[unit]
    print(f"{label}: NetKet {scale * theirs:.4g} {unit}, fermidet {scale * ours:.4g}: {theirs / ours:.1f}x", flush=True)


def time_sampling(side: int, options: argparse.Namespace) -> None:
    _, *states = prepare(side, options)
    times = [seconds(state.sample, options) for state in states]
    label = ", ".join(f"{s.sampler_state.acceptance:.3f} of {s.sampler_state.n_steps} accepted" for s in states)
    hops = [int(state.sampler_state.n_accepted) for state in states]
    report(f"{side} x {side}, sampling ({label})", *np.divide(times, hops), "us a hop")


def time_energy(side: int, options: argparse.Namespace) -> None:
    hamiltonian, stock, ours = prepare(side, options)
    stock._samples = ours.samples
    found = {}

    def find(state: Any) -> Any:
        found[state is ours] = state.local_estimators(hamiltonian).data
        return found

    report(
        f"{side} x {side}, local energy", seconds(lambda: find(stock), options), seconds(lambda: find(ours), options)
    )
    np.testing.assert_allclose(found[True], found[False], rtol=1e-8)


def time_iteration(side: int, name: str, options: argparse.Namespace) -> None:
    hamiltonian, *states = prepare(side, options)

    def of_state(state: Any) -> float:
        driver = DRIVERS[name](hamiltonian, nk.optimizer.Sgd(0.001), variational_state=state)
        ends = []

        def go_on(*_: Any) -> bool:
            jax.block_until_ready(state.parameters)
            ends.append(options.clock())
            return len(ends) < 4 or ends[-1] - ends[1] < options.seconds

        with contextlib.redirect_stdout(None):
            driver.run(10**6, show_progress=False, callback=go_on)
        return float(np.median(np.diff(ends[1:])))  # the first two iterations compile

    report(f"{side} x {side}, an iteration of {name}", *map(of_state, states))


def main() -> None:
    stages = {"sampling": time_sampling, "energy": time_energy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", nargs="+", choices=[*stages, *DRIVERS], default=[*stages, *DRIVERS])
    parser.add_argument("--sides", nargs="+", type=int, default=[8])
    parser.add_argument("--samples", type=int, default=1024)
    parser.add_argument("--chains", type=int, default=16)
    parser.add_argument("--chunk-size", type=int, default=1024, help="for NetKet's own state, which is slower without")
    parser.add_argument("--seconds", type=float, default=2, help="to spend on each figure")
    parser.add_argument(
        "--cpu-time",
        dest="clock",
        action="store_const",
        const=time.process_time,
        default=time.perf_counter,
        help="count the process's CPU time, for one core of a busy machine",
    )
    options = parser.parse_args()
    print(fermidet.describe_device("cpu"), "and JAX on", jax.devices(), flush=True)
    for side in options.sides:
        for name in options.time:
            if name in stages:
                stages[name](side, options)
            else:
                time_iteration(side, name, options)


if __name__ == "__main__":
    main()
