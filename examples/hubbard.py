"""Optimises a Gutzwiller-Jastrow state for the half-filled Hubbard model on a square lattice, and plots the run.

The orbitals are those of free electrons in a staggered field. Each pair of electrons whose sites are d bonds apart
costs a factor exp(-v[d]). Stochastic reconfiguration finds the field and v. On up to 10 sites, the last energy is
checked against the sum over all configurations. The plot needs matplotlib.
"""

import argparse
import itertools
import sys
from typing import Any, TypeAlias

import fermidet
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

RANGE = 2  # the largest d
STEP, SHIFT = 0.05, 1e-3  # of stochastic reconfiguration
SETTLING_SWEEPS, FINAL_SWEEPS = 20, 200


class Hubbard:
    """A mode is spin * sites + site. The parameters are the field, then v."""

    def __init__(self, width: int, height: int, repulsion: float) -> None:
        self.sites, self.repulsion = width * height, repulsion
        x, y = np.divmod(np.arange(self.sites), height)
        across, along = abs(x[:, None] - x), abs(y[:, None] - y)
        distance = np.minimum(across, width - across) + np.minimum(along, height - along)
        self.hopping = (
            -1.0 * (distance == 1) * np.where((across > 1) & (across == width - 1), -1, 1)
        )  # antiperiodic in x
        self.stagger = (-1.0) ** (x + y)
        both_spins = np.kron(np.eye(2), self.hopping)
        self.hops = np.argwhere(np.triu(both_spins))
        self.amplitudes = both_spins[tuple(self.hops.T)]
        self.shells = np.array(
            [np.tile(distance == d, (2, 2)) * (1 - np.eye(2 * self.sites)) for d in range(RANGE + 1)]
        )

    def orbitals(self, field: float) -> tuple[list[Array], list[Array]]:
        """Each spin's orbitals, and their derivatives by the field, from perturbation theory."""
        orbitals, slopes = [], []
        for stagger in (np.diag(self.stagger), -np.diag(self.stagger)):
            levels, states = np.linalg.eigh(self.hopping + field * stagger)
            (low, high), (filled, empty) = np.split(levels, 2), np.split(states, 2, axis=1)
            orbitals.append(filled)
            slopes.append(empty @ (empty.T @ stagger @ filled / (low - high[:, None])))
        return orbitals, slopes

    def jastrow(self, v: Array) -> Array:
        return -np.tensordot(v, self.shells, 1)

    def full_sum(self, parameters: Array) -> float:
        """The energy from every configuration, with NumPy alone."""
        each = list(itertools.combinations(range(self.sites), self.sites // 2))
        number, kinetic = {sites: i for i, sites in enumerate(each)}, np.zeros((len(each), len(each)))
        for sites, (a, b) in itertools.product(each, np.argwhere(self.hopping)):
            if a in sites and b not in sites:
                passed = sum(min(a, b) < site < max(a, b) for site in sites)
                kinetic[number[sites], number[tuple(sorted({*sites, b} - {a}))]] = (-1) ** passed * self.hopping[a, b]
        one_spin = np.array([np.isin(range(self.sites), sites) for sites in each], float)
        x = np.concatenate(np.broadcast_arrays(one_spin[:, None], one_spin), axis=-1)
        psi = np.outer(*(np.linalg.det(block[np.array(each)]) for block in self.orbitals(parameters[0])[0]))
        psi *= np.exp((x @ self.jastrow(parameters[1:]) * x).sum(-1) / 2)
        applied = kinetic @ psi + psi @ kinetic.T + self.repulsion * (one_spin @ one_spin.T) * psi
        return float((psi * applied).sum() / (psi * psi).sum()) / self.sites


class Walkers:
    def __init__(self, model: Hubbard, parameters: Array, count: int, seed: int) -> None:
        self.model, self.rng = model, np.random.default_rng(seed)
        start = self.rng.random((count, 2, model.sites)).argsort() < model.sites // 2
        self.lattice = fermidet.Lattice(start.reshape(count, -1), model.orbitals(parameters[0])[0])
        self.set(parameters)
        self.sweep(SETTLING_SWEEPS)

    def set(self, parameters: Array) -> None:
        orbitals, self.slopes = self.model.orbitals(parameters[0])
        self.lattice.load(orbitals=orbitals, jastrow=self.model.jastrow(parameters[1:]))

    def sweep(self, count: int) -> None:
        hops = self.model.hops
        shape = len(self.lattice), len(hops)
        for _ in range(count):
            self.lattice.walk(hops, self.rng.integers(len(hops), size=shape), -self.rng.exponential(size=shape))

    def energies(self) -> Array:
        down, up = np.split(self.lattice.occupied(), 2, axis=1)
        return self.lattice.ratios(self.model.hops) @ self.model.amplitudes + self.model.repulsion * (down & up).sum(1)

    def log_derivatives(self) -> Array:
        """(parameters, walkers)."""
        x, by_orbitals = self.lattice.occupied(), self.lattice.log_derivatives()
        by_field = sum(np.tensordot(block, slope, 2) for block, slope in zip(by_orbitals, self.slopes, strict=True))
        return np.vstack([by_field, -(x @ self.model.shells * x).sum(-1) / 2])


def mean_and_error(independent: Array) -> tuple[float, float]:
    return independent.mean(), independent.std(ddof=1) / np.sqrt(len(independent))


def optimise(model: Hubbard, iterations: int, count: int, seed: int) -> tuple[Array, Array, tuple[float, float]]:
    """The best parameters; each iteration's energy, error and parameters; and the last energy with its error."""
    parameters, history = np.r_[0.2, np.zeros(RANGE + 1)], []
    walkers = Walkers(model, parameters, count, seed)
    for iteration in range(iterations):
        walkers.sweep(3)
        energies = walkers.energies()
        covariance = np.cov(energies, walkers.log_derivatives())
        energy, error = mean_and_error(energies / model.sites)
        history.append([energy, error, *parameters])
        print(
            f"\riteration {iteration + 1} of {iterations}: {energy:.4f} +- {error:.4f} a site", end="", file=sys.stderr
        )
        metric, force = covariance[1:, 1:] + SHIFT * np.eye(len(parameters)), covariance[0, 1:]
        parameters = parameters - STEP * np.linalg.solve(metric, force)
        walkers.set(parameters)
    print(file=sys.stderr)

    best = np.mean(history[2 * iterations // 3 :], axis=0)[2:]
    walkers.set(best)
    walkers.sweep(SETTLING_SWEEPS)
    sums = np.zeros(count)
    for _ in range(FINAL_SWEEPS):
        walkers.sweep(1)
        sums += walkers.energies()
    return best, np.array(history), mean_and_error(sums / FINAL_SWEEPS / model.sites)


def plot(history: Array, energy: float, title: str, path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.errorbar(range(len(history)), history[:, 0], history[:, 1], linewidth=1)
    left.axhline(energy, color="black", linewidth=1, label=f"at the end: {energy:.4f}")
    left.set(xlabel="iteration", ylabel="energy a site", title=title)
    right.plot(history[:, 2:], label=["field", *(f"v[{d}]" for d in range(RANGE + 1))])
    right.set(xlabel="iteration", ylabel="parameter")
    left.legend()
    right.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", nargs=2, type=int, default=[8, 8], metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--repulsion", type=float, default=4, help="U, in units of the hopping")
    parser.add_argument("--iterations", type=int, default=120)
    parser.add_argument("--walkers", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--plot", default="hubbard.png", help="a file to write, or '' for none")
    options = parser.parse_args()
    if any(length < 2 or length % 2 for length in options.size):
        parser.error("the width and the height must be even and positive")
    if options.iterations < 1 or options.walkers < 10:
        parser.error("it takes at least one iteration and 10 walkers")

    model = Hubbard(*options.size, options.repulsion)
    best, history, (energy, error) = optimise(model, options.iterations, options.walkers, options.seed)
    print(f"field {best[0]:.4f}, v {best[1:].round(4)}\nenergy a site: {energy:.5f} +- {error:.5f}")
    if model.sites <= 10:
        print(f"the full sum:  {model.full_sum(best):.5f}")
    if options.plot:
        plot(history, energy, "{} x {}, U = {:g}".format(*options.size, options.repulsion), options.plot)
        print(f"wrote {options.plot}")


if __name__ == "__main__":
    main()
