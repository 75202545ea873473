"""CPU seconds of PyQMC's VMC with the energy, with its own Slater and with fermidet's. Set OMP_NUM_THREADS=1.

The whole run is timed bare. Another run, with a clock round each method, gives the parts' shares. The ceiling is what
the whole run would gain if fermidet's determinants and molecular orbitals cost nothing.
"""

import argparse
import collections
import itertools
import time
from typing import Any, NamedTuple

import fermidet.pyqmc
import numpy as np
import pyqmc.api
import pyqmc.wf.slater
import pyscf
import pyscf.mcscf
from pyqmc.wf.multiplywf import MultiplyWF

METHODS = ["recompute", "updateinternals", "gradient", "gradient_value", "gradient_laplacian", "testvalue"]
CLASSES = {"PyQMC": pyqmc.wf.slater.Slater, "fermidet": fermidet.pyqmc.Slater}
PARTS = ["determinants", "atomic", "Jastrow", "the rest"]


class System(NamedTuple):
    name: str
    molecule: Any
    arguments: dict[str, Any]  # of Slater, after the molecule


def water() -> list[System]:
    """Seven molecules, with 28 electrons a spin."""
    one = [("O", (0, 0, 0)), ("H", (0, 0.757, 0.587)), ("H", (0, -0.757, 0.587))]
    sites = itertools.islice(itertools.product((0.0, 3.0), repeat=3), 7)
    atoms = [(element, np.add(site, offset)) for site in sites for element, offset in one]
    molecule = pyscf.M(atom=atoms, basis="ccecp-cc-pvdz", ecp="ccecp", verbose=0)
    return [System("(H2O)7", molecule, {"mf": molecule.RHF().density_fit().run(conv_tol=1e-2)})]


def nitrogen() -> list[System]:
    """The largest determinants of CAS(10, 10)."""
    molecule = pyscf.M(atom="N 0 0 0; N 0 0 1.098", basis="ccecp-cc-pvdz", ecp="ccecp", symmetry="D2h", verbose=0)
    mean_field = molecule.RHF().run()
    casci = pyscf.mcscf.CASCI(mean_field, 10, 10).run()
    sizes = np.sort(abs(casci.ci).ravel())[::-1]
    return [System("N2", molecule, {"mf": mean_field, "mc": casci, "tol": sizes[count]}) for count in (1513, 3110)]


def charge(seconds: dict[str, float], account: str, owner: object, name: str) -> None:
    method = getattr(owner, name)

    def timed(*arguments: Any, **options: Any) -> Any:
        before, start = seconds[account], time.perf_counter()
        result = method(*arguments, **options)
        seconds[account] = before + time.perf_counter() - start  # a nested call counts once
        return result

    setattr(owner, name, timed)


def run(slater: Any, system: System, walkers: int, seconds: dict[str, float] | None = None) -> tuple[float, float]:
    """The CPU seconds, and the energy. `seconds` gets those of the parts, on the wall's clock."""
    determinants, jastrow = slater(system.molecule, **system.arguments), pyqmc.api.generate_jastrow(system.molecule)[0]
    if seconds is not None:
        for name in METHODS:
            charge(seconds, "slater", determinants, name)
            charge(seconds, "Jastrow", jastrow, name)
        charge(seconds, "atomic", determinants.orbitals, "aos")
    np.random.seed(1)  # PyQMC draws from the global generator
    wf, configs = MultiplyWF(determinants, jastrow), pyqmc.api.initial_guess(system.molecule, walkers)
    accumulators = {"energy": pyqmc.api.EnergyAccumulator(system.molecule)}
    start, wall = time.process_time(), time.perf_counter()
    blocks, _ = pyqmc.api.vmc(wf, configs, nblocks=1, nsteps_per_block=2, accumulators=accumulators)
    if seconds is not None:
        seconds["determinants"] = seconds["slater"] - seconds["atomic"]
        seconds["the rest"] = time.perf_counter() - wall - seconds["slater"] - seconds["Jastrow"]
    return time.process_time() - start, blocks["energytotal"][0]


def shares(slater: Any, system: System, walkers: int) -> list[float]:
    seconds = collections.defaultdict[str, float](float)
    run(slater, system, walkers, seconds)
    return [seconds[part] / sum(seconds[part] for part in PARTS) for part in PARTS]


def compare(system: System, walkers: int, rounds: int) -> None:
    parts = [shares(slater, system, walkers) for slater in CLASSES.values()]  # and warms up
    runs = np.array([[run(slater, system, walkers) for slater in CLASSES.values()] for _ in range(rounds)])
    times, energies = runs.transpose(2, 0, 1)
    np.testing.assert_allclose(energies[:, 1], energies[:, 0], rtol=1e-8)
    count = len(CLASSES["PyQMC"](system.molecule, **system.arguments).parameters["det_coeff"])
    gain = np.median(times[:, 0] / times[:, 1])
    ceiling = gain / (1 - parts[1][0])
    print(f"{system.name}, {count} determinants: {gain:.2f} times as fast, of a ceiling of {ceiling:.2f}")
    for name, seconds, own in zip(CLASSES, np.median(times, axis=0), parts, strict=True):
        listed = ", ".join(f"{part} {share:.1%}" for part, share in zip(PARTS, own, strict=True))
        print(f"  {name:9}{seconds:6.3f} s: {listed}", flush=True)


def main() -> None:
    systems = {"nitrogen": nitrogen, "water": water}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--system", choices=systems, help="only this one")
    parser.add_argument("--walkers", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3, help="the median counts")
    options = parser.parse_args()
    print(f"{options.walkers} walkers, {fermidet.describe_device()}")
    for name in [options.system] if options.system else systems:
        for system in systems[name]():
            compare(system, options.walkers, options.rounds)


if __name__ == "__main__":
    main()
