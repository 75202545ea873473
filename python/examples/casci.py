"""Samples a CASCI wave function from PySCF, with no Jastrow factor, and meets its energy within the error bar.

The molecule is a stretched chain of six hydrogen atoms, for which one determinant is far from enough.
"""

import argparse
import sys
from typing import Any

import fermidet
import numpy as np
import pyscf
import pyscf.mcscf
from numpy.typing import NDArray


class Orbitals:
    """The core and active orbitals, at positions of any shape (..., 3)."""

    def __init__(self, casci: Any) -> None:
        self.molecule, self.coefficients = casci.mol, casci.mo_coeff[:, : casci.ncore + casci.ncas]

    def values(self, positions: NDArray[Any]) -> NDArray[Any]:
        atomic = self.molecule.eval_gto("GTOval_sph", positions.reshape(-1, 3))
        return np.reshape(atomic @ self.coefficients, (*positions.shape[:-1], -1))

    def laplacians(self, positions: NDArray[Any]) -> NDArray[Any]:
        atomic = self.molecule.eval_gto("GTOval_sph_deriv2", positions.reshape(-1, 3))
        return np.reshape((atomic[4] + atomic[7] + atomic[9]) @ self.coefficients, (*positions.shape[:-1], -1))


def sweep(psi: fermidet.Expansion, orbitals: Orbitals, positions: NDArray[Any], rng: np.random.Generator) -> None:
    """`positions` is (walkers, spin, electron, 3)."""
    for spin, row in np.ndindex(positions.shape[1:3]):
        moved = positions[:, spin, row] + rng.normal(scale=0.9, size=(len(psi), 3))
        ratios = psi.propose(spin, row, orbitals.values(moved))
        accepted = psi.accept(ratios**2 > rng.random(len(psi)))
        positions[accepted, spin, row] = moved[accepted]


def local_energy(psi: fermidet.Expansion, orbitals: Orbitals, positions: NDArray[Any]) -> NDArray[Any]:
    laplacians, molecule = orbitals.laplacians(positions), orbitals.molecule
    kinetic = -sum(psi.row_ratios(spin, laplacians[:, spin, :, None]).sum(axis=(1, 2)) for spin in (0, 1)) / 2
    electrons = positions.reshape(len(psi), -1, 3)
    first, second = np.triu_indices(electrons.shape[1], 1)
    repulsion = 1 / np.linalg.norm(electrons[:, first] - electrons[:, second], axis=-1)
    attraction = molecule.atom_charges() / np.linalg.norm(electrons[:, :, None] - molecule.atom_coords(), axis=-1)
    return np.asarray(kinetic + repulsion.sum(axis=1) - attraction.sum(axis=(1, 2)) + molecule.energy_nuc())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--walkers", type=int, default=1000)
    parser.add_argument("--sweeps", type=int, default=200, help="that are measured, after 100 that are not")
    options = parser.parse_args()

    molecule = pyscf.M(atom=[("H", (0, 0, 1.6 * i)) for i in range(6)], basis="6-31g", verbose=0)
    mean_field = molecule.RHF().run()
    casci = pyscf.mcscf.CASCI(mean_field, 6, 6).run()
    orbitals, rng = Orbitals(casci), np.random.default_rng(1)

    # An electron starts near each atom, with the spins alternating.
    positions = molecule.atom_coords().reshape(3, 2, 3).swapaxes(0, 1) + rng.normal(size=(options.walkers, 2, 3, 3))
    values = orbitals.values(positions)
    psi = fermidet.Expansion.from_ci(
        [values[:, 0], values[:, 1]], casci.ci, casci.ncas, casci.nelecas, casci.ncore, 1e-8
    )

    energies = np.zeros(options.walkers)
    for step in range(-100, options.sweeps):
        sweep(psi, orbitals, positions, rng)
        if step >= 0:
            energies += local_energy(psi, orbitals, positions) / options.sweeps
    # The walkers are independent, so their means give the error bar whatever the correlation in time.
    energy, error = energies.mean(), energies.std(ddof=1) / np.sqrt(options.walkers)

    print(f"{len(psi.terms)} determinants")
    print(f"Hartree-Fock {mean_field.e_tot:.4f}")
    print(f"CASCI        {casci.e_tot:.4f}")
    print(f"sampled      {energy:.4f} +- {error:.4f}")
    return 0 if abs(energy - casci.e_tot) < 4 * error < (mean_field.e_tot - casci.e_tot) / 4 else 1


if __name__ == "__main__":
    sys.exit(main())
