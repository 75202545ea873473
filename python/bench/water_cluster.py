"""CPU seconds of PyQMC's VMC on ten water molecules (40 electrons a spin), with its own Slater and with fermidet's.

The determinant part is the time in the wave function's methods, less that in its orbitals. Set OMP_NUM_THREADS=1.
"""

import argparse
import collections
import itertools
import time

import fermidet.pyqmc
import numpy as np
import pyqmc.api
import pyqmc.wf.slater
import pyscf

METHODS = ["recompute", "updateinternals", "gradient", "gradient_value", "gradient_laplacian", "testvalue"]


def cluster():
    water = [("O", (0, 0, 0)), ("H", (0, 0.757, 0.587)), ("H", (0, -0.757, 0.587))]
    sites = itertools.islice(itertools.product((0.0, 3.0, 6.0), (0.0, 3.0), (0.0, 3.0)), 10)
    atoms = [(element, np.add(site, offset)) for site in sites for element, offset in water]
    molecule = pyscf.M(atom=atoms, basis="ccecp-cc-pvdz", ecp="ccecp", verbose=0)
    return molecule, molecule.RHF().density_fit().run(conv_tol=1e-2)


def charge(seconds, account, owner, name):
    method = getattr(owner, name)

    def timed(*arguments, **options):
        start = time.process_time()
        result = method(*arguments, **options)
        seconds[account] += time.process_time() - start
        return result

    setattr(owner, name, timed)


def run(slater, molecule, mean_field, walkers):
    wf, seconds = slater(molecule, mean_field), collections.Counter()
    for name in METHODS:
        charge(seconds, "wave function", wf, name)
    for name in ("aos", "mos"):
        charge(seconds, "orbitals", wf.orbitals, name)
    np.random.seed(1)  # PyQMC draws from the global generator
    configs = pyqmc.api.initial_guess(molecule, walkers)
    accumulators = {"energy": pyqmc.api.EnergyAccumulator(molecule)}
    start = time.process_time()
    blocks, _ = pyqmc.api.vmc(wf, configs, nblocks=1, nsteps_per_block=2, accumulators=accumulators)
    whole = time.process_time() - start
    return np.array([seconds["wave function"] - seconds["orbitals"], seconds["orbitals"], whole]), blocks["energytotal"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--walkers", type=int, default=400)
    parser.add_argument("--rounds", type=int, default=6, help="the best time of each part counts")
    options = parser.parse_args()
    walkers = options.walkers
    system = cluster()
    classes = (pyqmc.wf.slater.Slater, fermidet.pyqmc.Slater)
    seconds, energies = zip(*(run(slater, *system, walkers) for slater in classes * options.rounds), strict=True)
    np.testing.assert_allclose(energies[1], energies[0], rtol=1e-8)
    theirs, ours = np.reshape(seconds, (options.rounds, 2, -1)).min(axis=0)
    print(f"{walkers} walkers, {fermidet.describe_device()}\n                PyQMC  fermidet  ratio")
    for part, before, after in zip(("determinants", "orbitals", "whole run"), theirs, ours, strict=True):
        print(f"{part:12} {before:8.2f} {after:9.2f} {before / after:6.2f}")


if __name__ == "__main__":
    main()
