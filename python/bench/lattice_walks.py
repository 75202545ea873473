"""Races a walk on a lattice against jitted scans in JAX: lrux's updates and plain ones, each at once and delayed.

The wave function is the Fermi sea of a half-filled square lattice, with two spins and a Gutzwiller factor, in double.
Everybody starts from the same settled walkers and gets the same hops and thresholds, and must end in the same place.
The spins take turns, which spares the scans a choice between their two inverses. Times are for each accepted hop.
"""

import argparse
import functools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import fermidet
import fermidet.jax
import jax
import jax.numpy as jnp
import lrux
import numpy as np
from jax import Array

SHAPES = {"cpu": "8x256 12x256 16x256 24x256", "cuda": "8x8192 12x4096 16x2048 24x512 32x256"}
GUTZWILLER = 0.5
SETTLING_SWEEPS = 8


class Problem:
    def __init__(self, side: int, walkers: int, steps: int) -> None:
        self.sites, self.rng = side**2, np.random.default_rng(side)
        site, hopping = np.arange(self.sites).reshape(side, side), np.zeros((self.sites, self.sites))
        hopping[site, np.roll(site, 1, 0)] = hopping[site, np.roll(site, 1, 1)] = -1
        hopping[site[:, 0], site[:, -1]] = 1  # antiperiodic along one axis, which closes the shell
        self.orbitals, self.bonds = np.linalg.eigh(hopping + hopping.T)[1][:, : self.sites // 2], np.argwhere(hopping)
        self.moves = jnp.asarray(np.concatenate([self.bonds, self.bonds + self.sites]), np.int32)
        jastrow = -GUTZWILLER * np.roll(np.eye(2 * self.sites), self.sites, 0)
        self.parameters: dict[str, Any] = {
            "orbitals": [jnp.asarray(self.orbitals)] * 2,
            "jastrow": jnp.asarray(jastrow),
        }
        black = (np.add.outer(np.arange(side), np.arange(side)) % 2 == 0).ravel()
        lattice = fermidet.Lattice(jnp.asarray(np.tile(np.r_[black, ~black], (walkers, 1))), **self.parameters)
        for _ in range(SETTLING_SWEEPS):
            lattice.walk(self.moves, *self.draw(walkers, 4 * self.sites))
        self.occupied = lattice.occupied()
        self.steps = self.draw(walkers, steps)

    def draw(self, walkers: int, steps: int) -> tuple[Array, Array]:
        choices = self.rng.integers(len(self.bonds), size=(walkers, steps)) + np.arange(steps) % 2 * len(self.bonds)
        return jnp.asarray(choices.astype(np.int32)), jnp.asarray(np.log(self.rng.random((walkers, steps))))


# ---- The peers. Each keeps one matrix's inverse, while row `row` changes by `change`, the `k`th time since a flush.


class Updates(NamedTuple):
    open: Callable[[Array, int], Any]
    ratio: Callable[[Any, Array, Array, Any], Array]
    update: Callable[[Any, Array, Array, Any], Any]
    flush: Callable[[Any], Array]
    unrolled: bool = False  # k must be static


def _column(kept: Any, row: Array) -> Any:
    inverse, left, right = kept
    return inverse[:, row] - right[:, row] @ left


def _update_later(kept: Any, row: Array, change: Array, k: Array) -> Any:
    inverse, left, right = kept
    column = _column(kept, row)
    across = change @ inverse - (left @ change) @ right
    return inverse, left.at[k].set(column / (1 + change @ column)), right.at[k].set(across)


SCAN = Updates(
    lambda inverse, delay: inverse,
    lambda inverse, row, change, k: 1 + change @ inverse[:, row],
    lambda inverse, row, change, k: (
        inverse - jnp.outer(inverse[:, row] / (1 + change @ inverse[:, row]), change @ inverse)
    ),
    lambda inverse: inverse,
)
DELAYED_SCAN = Updates(
    lambda inverse, delay: (inverse, *jnp.zeros((2, delay, len(inverse)))),
    lambda kept, row, change, k: 1 + change @ _column(kept, row),
    _update_later,
    lambda kept: kept[0] - kept[1].T @ kept[2],
)
LRUX = SCAN._replace(
    ratio=lambda inverse, row, change, k: lrux.det_lru(inverse, change, row),
    update=lambda inverse, row, change, k: lrux.det_lru(inverse, change, row, True)[1],
)
DELAYED_LRUX = Updates(
    lambda inverse, delay: lrux.DetCarrier(inverse, *jnp.zeros((2, delay, len(inverse), 1))),
    lambda kept, row, change, k: lrux.det_lru_delayed(kept, change, row, False, k),
    lambda kept, row, change, k: lrux.det_lru_delayed(kept, change, row, True, k)[1],
    lambda kept: lrux.merge_det_delays(kept).Ainv,
    unrolled=True,
)


def scan(problem: Problem, updates: Updates, delay: int, inverses: Any, rows: Array, *steps: Array) -> Any:
    """One walker's walk. `rows` has each mode's row in its spin's matrix, or -1 if it is empty."""
    orbitals, sites = problem.parameters["orbitals"][0], problem.sites

    def hop(kept: Any, rows: Array, k: Any, choice: Array, threshold: Array) -> Any:
        a, b = problem.moves[choice]
        source, target = jnp.where(rows[a] < 0, b, a), jnp.where(rows[a] < 0, a, b)
        row, change = jnp.maximum(rows[source], 0), orbitals[target % sites] - orbitals[source % sites]
        left, met = (jnp.where(rows[(mode + sites) % (2 * sites)] < 0, 0, GUTZWILLER) for mode in (source, target))
        logarithm = jnp.log(abs(updates.ratio(kept, row, change, k))) + left - met
        taken = ((rows[a] < 0) != (rows[b] < 0)) & (2 * logarithm > threshold)
        rows = (
            rows.at[source].set(jnp.where(taken, -1, rows[source])).at[target].set(jnp.where(taken, row, rows[target]))
        )
        return updates.update(kept, row, jnp.where(taken, change, 0), k), rows, taken

    def both_spins(carry: Any, given: Any) -> Any:
        (down, up), rows = carry
        k, choices, thresholds = given
        down, rows, first = hop(down, rows, k, choices[0], thresholds[0])
        up, rows, second = hop(up, rows, k, choices[1], thresholds[1])
        return ((down, up), rows), first.astype(np.int32) + second

    def window(carry: Any, given: Any) -> Any:
        carry = tuple(updates.open(inverse, delay) for inverse in carry[0]), carry[1]
        if updates.unrolled or delay == 1:
            taken = 0
            for k in range(delay):
                carry, more = both_spins(carry, (k, given[0][k], given[1][k]))
                taken += more
        else:
            carry, taken = jax.lax.scan(both_spins, carry, (jnp.arange(delay), *given))
        return (tuple(map(updates.flush, carry[0])), carry[1]), jnp.sum(taken)

    (inverses, rows), taken = jax.lax.scan(window, (inverses, rows), [x.reshape(-1, delay, 2) for x in steps])
    return inverses, rows, taken.sum()


# ---- The race


class Race:
    def __init__(self, shape: str, options: argparse.Namespace, compilers: ThreadPoolExecutor) -> None:
        side, walkers = map(int, shape.split("x"))
        self.label, self.rounds, self.clock = f"{side} x {side}, {walkers} walkers", options.rounds, options.clock
        self.problem = problem = Problem(side, walkers, 4 * side**2)
        # The scans take as long for every step, so a few tell their time.
        self.few = [jnp.asarray(x) for x in problem.draw(walkers, options.peer_steps)]
        peers = {"lrux": (LRUX, 1), "scan": (SCAN, 1)}
        for delay in options.delays:
            peers |= {f"lrux, delay {delay}": (DELAYED_LRUX, delay), f"scan, delay {delay}": (DELAYED_SCAN, delay)}
        matrices = jax.ShapeDtypeStruct((walkers, problem.sites // 2, problem.sites // 2), np.float64)
        start = (matrices, matrices), jax.ShapeDtypeStruct(problem.occupied.shape, np.int32)
        self.programs = {}
        for name, peer in peers.items():
            if name.partition(",")[0] in options.peers:
                program = jax.jit(jax.vmap(functools.partial(scan, problem, *peer)), donate_argnums=0)
                self.programs[name] = compilers.submit(program.lower(*start, *self.few).compile)

    def best_of(self, rounds: int, work: Callable[..., Any], prepare: Callable[[], Any]) -> tuple[float, Any]:
        seconds = []
        for _ in range(rounds):
            given = jax.block_until_ready(prepare())
            start = self.clock()
            result = jax.block_until_ready(work(given))
            seconds.append(self.clock() - start)
        return min(seconds), result

    def ours(self) -> tuple[float, float]:
        """With a state, and without."""
        problem = self.problem
        lattice = fermidet.Lattice(problem.occupied, **problem.parameters)

        def restart() -> None:
            lattice.load(problem.occupied)
            lattice.slogpsi()  # which needs the tableaus

        with_state, accepted = self.best_of(
            2 * self.rounds, lambda _: lattice.walk(problem.moves, *problem.steps), restart
        )
        pure = functools.partial(fermidet.jax.lattice_walk, problem.occupied, problem.moves, **problem.parameters)
        without, result = self.best_of(2 * self.rounds, lambda steps: pure(*steps), lambda: problem.steps)
        assert np.array_equal(result.occupied, lattice.occupied())
        count = np.asarray(accepted).sum()
        return with_state / count, without / count

    def peers(self) -> dict[str, float]:
        problem = self.problem
        lattice = fermidet.Lattice(problem.occupied, **problem.parameters)
        lattice.walk(problem.moves, *self.few)
        by_spin = np.asarray(problem.occupied).reshape(-1, 2, problem.sites)
        rows = jnp.asarray(np.where(by_spin, by_spin.cumsum(-1) - 1, -1).reshape(len(by_spin), -1).astype(np.int32))
        sites = by_spin.nonzero()[2].reshape(len(by_spin), 2, -1)
        inverses = tuple(fermidet.invert(jnp.asarray(problem.orbitals[sites[:, s]])).inverse for s in range(2))
        times = {}
        for name, program in self.programs.items():
            seconds, (_, ends, accepted) = self.best_of(
                self.rounds,
                lambda own, run=program.result(): run(own, rows, *self.few),  # noqa: B008
                lambda: tuple(map(jnp.copy, inverses)),
            )
            assert np.array_equal(np.asarray(ends) >= 0, lattice.occupied()), f"{name} ends elsewhere"
            times[name] = seconds / np.asarray(accepted).sum()
        return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", help="side x walkers, such as 8x256")
    parser.add_argument("--device", choices=SHAPES, default="cpu")
    parser.add_argument("--peers", nargs="*", choices=["lrux", "scan"], default=["lrux", "scan"])
    parser.add_argument("--delays", nargs="*", type=int, default=[8], help="the peers'")
    parser.add_argument("--peer-steps", type=int, default=128, help="a multiple of twice each delay")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--cpu-time",
        dest="clock",
        action="store_const",
        const=time.process_time,
        default=time.perf_counter,
        help="count the process's CPU time, for one core of a busy machine",
    )
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_platforms", options.device)
    print(fermidet.describe_device(options.device), flush=True)

    with ThreadPoolExecutor() as compilers:  # all compile before any is timed
        races = [Race(shape, options, compilers) for shape in options.shapes or SHAPES[options.device].split()]
    ratios = []
    for race in races:
        ours, pure = race.ours()
        line = f"{race.label}: Lattice {1e9 * ours:.4g} ns, lattice_walk {1e9 * pure:.4g}"
        if race.programs:
            peers = race.peers()
            ratios.append(min(peers.values()) / ours)
            line += "".join(f"; {name} {1e9 * seconds:.4g}" for name, seconds in peers.items()) + f": {ratios[-1]:.1f}x"
        print(line, flush=True)
    if ratios:
        print(f"Lattice against the best peer: {np.exp(np.mean(np.log(ratios))):.1f}x (least {min(ratios):.1f}x)")


if __name__ == "__main__":
    main()
