"""Optimises a projected pair state for the Heisenberg antiferromagnet on 4 x 4 periodic sites.

A spin is a fermion, one to a site. The amplitude is the Pfaffian of a pairing f[i, j] between spin down at i and spin
up at j, and walkers only ever exchange spins, which is the projection. Stochastic reconfiguration finds f, which
keeps the symmetry of a chessboard. The last energy is shown beside the sum over all 12,870 configurations, and beside
that of the exact ground state.
"""

import argparse
import itertools
import sys
from typing import Any, TypeAlias

import fermidet
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

SIDE = 4
SITES = SIDE**2
STEP, SHIFT = 0.1, 0.1  # of stochastic reconfiguration
LONGEST_STEP = 0.03  # as a share of f, since one walker near a node can make the force huge
SETTLING_SWEEPS, FINAL_SWEEPS = 20, 100

GRID = np.arange(SITES).reshape(SIDE, SIDE)
BONDS = np.concatenate([np.stack([GRID, np.roll(GRID, 1, axis)], -1).reshape(-1, 2) for axis in range(2)])
EXCHANGES = np.stack([BONDS, BONDS + SITES], axis=1)  # a hop of spin down, and one of spin up


def pairing(f: Array) -> Array:
    upper = np.kron([[0, 1], [0, 0]], f)
    return upper - upper.T


def d_wave() -> Array:
    """The pairs of a d-wave superconductor, as a start. It is antiperiodic along one axis, to miss the gap's zeros."""
    places = np.stack(np.divmod(np.arange(SITES), SIDE), axis=-1)
    momenta = 2 * np.pi / SIDE * (places + np.array([0.5, 0]))
    level, gap = -2 * np.cos(momenta).sum(1), np.cos(momenta) @ [1, -1]
    waves = np.exp(1j * places @ momenta.T)
    return (waves * gap / (level + np.hypot(level, gap)) @ waves.conj().T).real / SITES


def symmetric_basis() -> Array:
    """(parameters, SITES**2): an entry of f depends on the sublattice of i, and on the way from i to j."""
    basis = np.zeros((2, SIDE, SIDE, SITES, SITES))
    for (x, y), (across, along) in itertools.product(np.ndindex(SIDE, SIDE), repeat=2):
        i, j = GRID[x, y], GRID[(x + across) % SIDE, (y + along) % SIDE]
        basis[(x + y) % 2, across, along, i, j] = 1 if x + across < SIDE else -1
    return basis.reshape(-1, SITES**2)


def diagonal_energy(down: Array) -> Array:
    return np.where(down[:, BONDS[:, 0]] == down[:, BONDS[:, 1]], 0.25, -0.25).sum(1)


class FullSpace:
    """Every configuration with no net spin, with NumPy alone."""

    def __init__(self) -> None:
        self.down_sites = np.array(list(itertools.combinations(range(SITES), SITES // 2)))
        down = (self.down_sites[:, :, None] == np.arange(SITES)).any(1)
        self.up_sites, self.diagonal = (~down).nonzero()[1].reshape(len(down), -1), diagonal_energy(down)
        codes, number = down @ 2 ** np.arange(SITES), np.full(2**SITES, -1)
        number[codes] = np.arange(len(codes))
        self.exchanged = number[codes[:, None] ^ (2**BONDS).sum(1)]  # -1 between equal spins

    def apply(self, psi: Array) -> Array:
        return self.diagonal * psi + np.r_[psi, 0][self.exchanged].sum(1) / 2

    def energy(self, psi: Array) -> float:
        return float(psi @ self.apply(psi) / (psi @ psi)) / SITES

    def pair_state(self, f: Array) -> Array:
        """This Pfaffian is a determinant. The sign is that of putting the fermions in the order of their sites."""
        determinants = np.linalg.det(f[self.down_sites[:, :, None], self.up_sites[:, None]])
        return (-1) ** self.down_sites.sum(1) * determinants

    def ground_state(self) -> Array:
        """By the power method. No energy is above a quarter for each bond."""
        psi = np.random.default_rng(0).normal(size=len(self.diagonal))
        for _ in range(400):
            psi = len(BONDS) / 4 * psi - self.apply(psi)
            psi /= np.linalg.norm(psi)
        return psi


class Walkers:
    def __init__(self, f: Array, count: int, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        down = self.rng.random((count, SITES)).argsort() < SITES // 2
        self.lattice = fermidet.Lattice(np.hstack([down, ~down]), pairing=pairing(f))
        self.sweep(SETTLING_SWEEPS)

    def sweep(self, count: int) -> None:
        shape = len(self.lattice), count * len(BONDS)
        self.lattice.walk(EXCHANGES, self.rng.integers(len(BONDS), size=shape), -self.rng.exponential(size=shape))

    def energies(self) -> Array:
        """Flipping two spins is minus the product of the two hops."""
        return diagonal_energy(self.lattice.occupied()) - self.lattice.ratios(EXCHANGES).sum(1) / 2

    def log_derivatives(self) -> Array:
        """(walkers, SITES**2). Each entry of f stands twice in the pairing."""
        return 2 * self.lattice.log_derivatives()[:, :SITES, SITES:].reshape(len(self.lattice), -1)


def mean_and_error(independent: Array) -> tuple[float, float]:
    return independent.mean(), independent.std(ddof=1) / np.sqrt(len(independent))


def optimise(iterations: int, count: int, seed: int) -> tuple[Array, tuple[float, float]]:
    """The last f, and its energy with the error."""
    f, basis = d_wave(), symmetric_basis()
    walkers = Walkers(f, count, seed)
    for iteration in range(iterations):
        walkers.sweep(3)
        energies = walkers.energies()
        energy, error = mean_and_error(energies / SITES)
        print(f"\riteration {iteration + 1} of {iterations}: {energy:.4f} +- {error:.4f}", end="", file=sys.stderr)
        covariance = np.cov(energies, basis @ walkers.log_derivatives().T)
        metric, force = covariance[1:, 1:], covariance[0, 1:]
        metric += SHIFT * metric.diagonal().mean() * np.eye(len(basis))
        step = STEP * (np.linalg.solve(metric, force) @ basis).reshape(f.shape)
        f = f - step * min(1, LONGEST_STEP * np.linalg.norm(f) / np.linalg.norm(step))
        walkers.lattice.load(pairing=pairing(f))
    print(file=sys.stderr)

    walkers.sweep(SETTLING_SWEEPS)
    sums = np.zeros(count)
    for _ in range(FINAL_SWEEPS):
        walkers.sweep(1)
        sums += walkers.energies()
    return f, mean_and_error(sums / FINAL_SWEEPS / SITES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iterations", type=int, default=200)
    parser.add_argument("--walkers", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.walkers < 10:
        parser.error("it takes at least 10 walkers")

    f, (energy, error) = optimise(options.iterations, options.walkers, options.seed)
    space = FullSpace()
    print(f"energy a site:    {energy:.5f} +- {error:.5f}")
    print(f"the full sum:     {space.energy(space.pair_state(f)):.5f}")
    print(f"the ground state: {space.energy(space.ground_state()):.5f}")


if __name__ == "__main__":
    main()
