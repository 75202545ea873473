"""Races a walk on a lattice against jitted scans in JAX: lrux's updates and plain ones, each at once and delayed.

The wave function is the Fermi sea of a half-filled square lattice, with two spins and a Gutzwiller factor, in double.
Everybody starts from the same settled walkers and gets the same hops and thresholds, and must end in the same place.
The spins take turns, which spares the scans a choice between their two inverses. Times are for each accepted hop.
With --paired the sea is a Pfaffian, which a little noise keeps from being a determinant, and the peer is lrux.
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
    def __init__(self, side: int, walkers: int, steps: int, paired: bool) -> None:
        self.sites, self.paired, self.rng = side**2, paired, np.random.default_rng(side)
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
        if paired:
            noise = self.rng.normal(size=jastrow.shape) * 0.1 / self.sites
            upper = np.kron([[0, 1], [0, 0]], self.orbitals @ self.orbitals.T) + noise
            self.parameters |= {"orbitals": None, "pairing": jnp.asarray(upper - upper.T)}
        black = (np.add.outer(np.arange(side), np.arange(side)) % 2 == 0).ravel()
        lattice = fermidet.Lattice(jnp.asarray(np.tile(np.r_[black, ~black], (walkers, 1))), **self.parameters)
        for _ in range(SETTLING_SWEEPS):
            lattice.walk(self.moves, *self.draw(walkers, 4 * self.sites))
        self.occupied = lattice.occupied()
        self.steps = self.draw(walkers, steps)

    def draw(self, walkers: int, steps: int) -> tuple[Array, Array]:
        choices = self.rng.integers(len(self.bonds), size=(walkers, steps)) + np.arange(steps) % 2 * len(self.bonds)
        return jnp.asarray(choices.astype(np.int32)), jnp.asarray(np.log(self.rng.random((walkers, steps))))

    def change(self, source: Array, target: Array, modes: Array) -> Any:
        """What a hop adds to a row of the matrix. `modes` has the mode of each row."""
        if self.paired:
            return self.parameters["pairing"][target, modes] - self.parameters["pairing"][source, modes]
        return self.parameters["orbitals"][0][target % self.sites] - self.parameters["orbitals"][0][source % self.sites]

    def start(self) -> tuple[list[Array], tuple[Array, Array]]:
        """The matrices, of each spin or of both; each mode's row in its matrix, or -1; and the mode of each row."""
        walkers = len(self.occupied)
        parts = np.asarray(self.occupied).reshape(walkers, 1 if self.paired else 2, -1)
        rows, modes = np.where(parts, parts.cumsum(-1) - 1, -1), parts.nonzero()[2].reshape(*parts.shape[:2], -1)
        places = jnp.asarray(rows.reshape(walkers, -1), np.int32), jnp.asarray(modes[:, 0], np.int32)
        if self.paired:
            return [self.parameters["pairing"][places[1][:, :, None], places[1][:, None]]], places
        return [self.parameters["orbitals"][0][modes[:, spin]] for spin in range(2)], places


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
PAIRED_LRUX = SCAN._replace(
    ratio=lambda inverse, row, change, k: lrux.pf_lru(inverse, (change, row)),
    update=lambda inverse, row, change, k: lrux.pf_lru(inverse, (change, row), True)[1],
)
DELAYED_PAIRED_LRUX = Updates(
    lambda inverse, delay: lrux.PfCarrier(inverse, jnp.zeros((delay, len(inverse), 2)), jnp.zeros((delay, 2, 2))),
    lambda kept, row, change, k: lrux.pf_lru_delayed(kept, (change, row), False, k),
    lambda kept, row, change, k: lrux.pf_lru_delayed(kept, (change, row), True, k)[1],
    lambda kept: lrux.merge_pf_delays(kept).Ainv,
    unrolled=True,
)
PEERS = {"lrux": (LRUX, DELAYED_LRUX), "scan": (SCAN, DELAYED_SCAN)}
PAIRED_PEERS = {"lrux": (PAIRED_LRUX, DELAYED_PAIRED_LRUX)}


def scan(problem: Problem, updates: Updates, delay: int, inverses: Any, places: Any, *steps: Array) -> Any:
    """One walker's walk."""
    sites = problem.sites

    def hop(kept: Any, places: Any, k: Any, choice: Array, threshold: Array) -> Any:
        (a, b), (rows, modes) = problem.moves[choice], places
        source, target = jnp.where(rows[a] < 0, b, a), jnp.where(rows[a] < 0, a, b)
        row, change = jnp.maximum(rows[source], 0), problem.change(source, target, modes)
        left, met = (jnp.where(rows[(mode + sites) % (2 * sites)] < 0, 0, GUTZWILLER) for mode in (source, target))
        logarithm = jnp.log(abs(updates.ratio(kept, row, change, k))) + left - met
        taken = ((rows[a] < 0) != (rows[b] < 0)) & (2 * logarithm > threshold)
        at_source, at_target = jnp.where(taken, -1, rows[source]), jnp.where(taken, row, rows[target])
        rows = rows.at[source].set(at_source).at[target].set(at_target)
        if problem.paired:
            modes = modes.at[row].set(jnp.where(taken, target, modes[row]))
        return updates.update(kept, row, jnp.where(taken, change, 0), k), (rows, modes), taken

    def each_matrix(carry: Any, given: Any) -> Any:
        (kept, places), (k, choices, thresholds) = carry, given
        kept, count = list(kept), 0
        for i in range(len(kept)):
            kept[i], places, taken = hop(kept[i], places, k, choices[i], thresholds[i])
            count += taken.astype(np.int32)
        return (kept, places), count

    def window(carry: Any, given: Any) -> Any:
        carry = [updates.open(inverse, delay) for inverse in carry[0]], carry[1]
        if updates.unrolled or delay == 1:
            taken = 0
            for k in range(delay):
                carry, more = each_matrix(carry, (k, given[0][k], given[1][k]))
                taken += more
        else:
            carry, taken = jax.lax.scan(each_matrix, carry, (jnp.arange(delay), *given))
        return (list(map(updates.flush, carry[0])), carry[1]), jnp.sum(taken)

    windows = [x.reshape(-1, delay, len(inverses)) for x in steps]
    (inverses, places), taken = jax.lax.scan(window, (inverses, places), windows)
    return inverses, places[0], taken.sum()


# ---- The race


class Race:
    def __init__(self, shape: str, options: argparse.Namespace, compilers: ThreadPoolExecutor) -> None:
        side, walkers = map(int, shape.split("x"))
        self.label, self.rounds, self.clock = f"{side} x {side}, {walkers} walkers", options.rounds, options.clock
        self.problem = problem = Problem(side, walkers, 4 * side**2, options.paired)
        # The scans take as long for every step, so a few tell their time.
        self.few = [jnp.asarray(x) for x in problem.draw(walkers, options.peer_steps)]
        start = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), problem.start())
        self.programs = {}
        for name, (at_once, delayed) in (PAIRED_PEERS if options.paired else PEERS).items():
            for delay in [1, *options.delays] if name in options.peers else []:
                walk = functools.partial(scan, problem, delayed if delay > 1 else at_once, delay)
                program = jax.jit(jax.vmap(walk), donate_argnums=0).lower(*start, *self.few)
                self.programs[f"{name}, delay {delay}"] = compilers.submit(program.compile)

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
        arguments = {"particles": problem.sites if problem.paired else None, **problem.parameters}
        pure = functools.partial(fermidet.jax.lattice_walk, problem.occupied, problem.moves, **arguments)
        without, result = self.best_of(2 * self.rounds, lambda steps: pure(*steps), lambda: problem.steps)
        assert np.array_equal(result.occupied, lattice.occupied())
        count = np.asarray(accepted).sum()
        return with_state / count, without / count

    def peers(self) -> dict[str, float]:
        problem = self.problem
        lattice = fermidet.Lattice(problem.occupied, **problem.parameters)
        lattice.walk(problem.moves, *self.few)
        matrices, places = problem.start()
        inverses = [fermidet.invert(own).inverse for own in matrices]
        times = {}
        for name, program in self.programs.items():
            seconds, (_, ends, accepted) = self.best_of(
                self.rounds,
                lambda own, run=program.result(): run(own, places, *self.few),  # noqa: B008
                lambda: list(map(jnp.copy, inverses)),
            )
            assert np.array_equal(np.asarray(ends) >= 0, lattice.occupied()), f"{name} ends elsewhere"
            times[name] = seconds / np.asarray(accepted).sum()
        return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", help="side x walkers, such as 8x256")
    parser.add_argument("--device", choices=SHAPES, default="cpu")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--paired", action="store_true")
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
