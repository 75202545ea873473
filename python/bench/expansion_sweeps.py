"""A drifted sweep of a sum of determinants, with the kinetic energy, against QMCPACK's scheme on the same kernels.

That scheme finds the table, every minor and their weighted sum again for each vector: 7 times a drifted move, and
1 + 4n times for each spin after a sweep. Here one such rebuild is a forced move of a state without a guard, and then a
call on a second species of one orbital, which has the first's minors computed and summed. Some are timed, and that is
multiplied by their number. The peer is spared the pass over the terms, the decisions, and any product for its table.

The orbitals are normal random numbers, and the walkers sample the square of the sum.
"""

import argparse
import math
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import fermidet
import numpy as np
from numpy.typing import NDArray


class Shape(NamedTuple):
    n: int
    orbitals: int
    terms: int
    determinants: int  # of each spin


SHAPES = [
    Shape(8, 32, 10**3, 200),
    Shape(8, 64, 10**5, 8000),
    Shape(16, 64, 10**4, 1200),
    Shape(32, 96, 10**5, 8000),
    Shape(64, 128, 10**3, 200),
    Shape(64, 160, 10**6, 50000),
]
STEPS = {"VMC": 0.9, "DMC": 0.05}  # the share of a row that a move replaces


def draw_occupations(rng: np.random.Generator, shape: Shape) -> NDArray[Any]:
    """Distinct determinants to level 4, by rising level, with holes and particles mostly near the highest orbital."""
    n, count, outer = shape.n, 4 * shape.determinants, shape.orbitals - shape.n
    levels = rng.choice(5, count, p=[0, 0.1, 0.4, 0.3, 0.2])
    levels[0] = 0
    holes = n - 1 - np.argsort(4 * np.arange(n) / n - rng.gumbel(size=(count, n)))[:, :4]
    particles = n + np.argsort(4 * np.arange(outer) / outer - rng.gumbel(size=(count, outer)))[:, :4]
    occupations = np.tile(np.arange(n), (count, 1))
    np.put_along_axis(occupations, holes, np.where(np.arange(4) < levels[:, None], particles, holes), axis=1)
    occupations.sort(axis=1)
    first = np.sort(np.unique(occupations, axis=0, return_index=True)[1])[: shape.determinants]
    return occupations[first[np.argsort(levels[first], kind="stable")]]


def draw_terms(rng: np.random.Generator, shape: Shape) -> tuple[NDArray[Any], NDArray[Any]]:
    """Every determinant has a term, and the lower ones have more. The first has nine tenths of the weight."""
    terms = (shape.determinants * rng.random((shape.terms, 2)) ** 3).astype(int)
    every = np.arange(shape.determinants)
    terms[every, 0] = terms[shape.determinants + every, 1] = every
    terms[0] = 0
    coefficients = rng.standard_normal(shape.terms) / np.sqrt(1 + terms.sum(axis=1))
    coefficients[0] = 3 * np.linalg.norm(coefficients[1:])
    return terms, coefficients


class Race:
    def __init__(self, shape: Shape, walkers: int, xp: Any) -> None:
        self.shape, self.walkers, self.xp, rng = shape, walkers, xp, np.random.default_rng(1)
        self.random = xp.random.default_rng(1)
        occupations, count = draw_occupations(rng, shape), shape.determinants
        orbitals = [self.normal(shape.n, shape.orbitals) for _ in range(2)]
        self.ours = fermidet.Expansion(orbitals, [occupations] * 2, *draw_terms(rng, shape))
        terms, weights = np.stack([np.arange(count), np.arange(count) * 64 // count], axis=1), rng.random(count)
        weights[0] = count
        lists = [occupations, np.zeros((64, 1), int)]
        self.peer = fermidet.Expansion([orbitals[0], self.normal(1, 1)], lists, terms, weights, tolerance=math.inf)
        self.derivatives = self.normal(shape.n, 4, shape.orbitals)

    def normal(self, *shape: int) -> Any:
        return self.random.standard_normal((self.walkers, *shape))

    def seconds(self, work: Callable[[], None]) -> float:
        self.peer.synchronize()
        start = time.perf_counter()
        work()
        self.peer.synchronize()
        self.ours.synchronize()
        return time.perf_counter() - start

    def sweep(self, step: float) -> tuple[float, float]:
        """Its seconds, and the share of the moves that were accepted."""
        e, n, accepted = self.ours, self.shape.n, []
        offers = [self.derivatives.swapaxes(0, 1).copy() for _ in range(2)]
        for spin, own in enumerate(offers):
            moved = math.sqrt(1 - step) * e.orbitals(spin) + math.sqrt(step) * self.normal(n, self.shape.orbitals)
            own[:, :, 0] = moved.swapaxes(0, 1)
        thresholds = self.xp.sqrt(self.random.random((2, n, self.walkers)))

        def work() -> None:
            for spin, row in np.ndindex(2, n):
                e.ratios(spin, row, self.derivatives[:, row, 1:])
                accepted.append(e.accept(abs(e.propose(spin, row, offers[spin][row])[:, 0]) > thresholds[spin, row]))
            for spin in (1, 0):
                e.row_ratios(spin, self.derivatives)

        return self.seconds(work), float(self.xp.stack(accepted).mean())

    def peers_sweep(self, rebuilds: int = 16) -> float:
        def work() -> None:
            for i in range(rebuilds):
                self.peer.store(0, 0, self.derivatives[:, 0, i % 4])
                self.peer.inverse_row(1, 0)

        return self.seconds(work) / rebuilds * 2 * (7 * self.shape.n + 1 + 4 * self.shape.n)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true", help="on the first CUDA or HIP device, through CuPy")
    parser.add_argument("--walkers", type=int, help="64 on the CPU and 1024 on a GPU")
    parser.add_argument("--rounds", type=int, default=4, help="the mean counts, with the guard's rare work")
    parser.add_argument("--shape", type=int, action="append", choices=range(len(SHAPES)), help="only these")
    options = parser.parse_args()
    xp, walkers = __import__("cupy") if options.gpu else np, options.walkers or (1024 if options.gpu else 64)
    gains: dict[str, list[float]] = {name: [] for name in STEPS}
    for number in options.shape or range(len(SHAPES)):
        race = Race(SHAPES[number], walkers, xp)
        print(f"{race.shape}, {walkers} walkers on {fermidet.describe_device(race.ours.device)}")
        race.peers_sweep(2)
        for _ in range(2):
            race.sweep(STEPS["VMC"])
        for name, step in STEPS.items():
            rounds = [(*race.sweep(step), race.peers_sweep()) for _ in range(options.rounds)]
            ours, share, theirs = np.mean(rounds, axis=0)
            gains[name].append(theirs / ours)
            times = f"{1e6 * ours / walkers:.1f} us a walker against {1e6 * theirs / walkers:.1f}"
            print(f"  {name}, {share:.0%} accepted: {times}, {theirs / ours:.1f} times as fast", flush=True)
    for name, own in gains.items():
        print(f"{name}: {statistics.geometric_mean(own):.1f} times as fast, and at least {min(own):.1f}")


if __name__ == "__main__":
    main()
