"""fermidet.pyqmc.Slater against PyQMC's own checks and its own Slater."""

import copy
import functools
import pickle

import numpy as np
import pytest
from frameworks import need

need("pyqmc")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pyscf")

import fermidet.pyqmc  # noqa: E402
import pyqmc.api  # noqa: E402
import pyqmc.wf.slater  # noqa: E402
import pyscf.mcscf  # noqa: E402
import pyscf.pbc.gto  # noqa: E402
import pyscf.pbc.scf  # noqa: E402
from pyqmc.wf import testwf  # noqa: E402
from pyqmc.wf.multiplywf import MultiplyWF  # noqa: E402

CLASSES = fermidet.pyqmc.Slater, pyqmc.wf.slater.Slater


def water():
    atoms = "O 0 0 0; H 0 0.757 0.587; H 0 -0.757 0.587"
    molecule = pyscf.M(atom=atoms, basis="ccecp-cc-pvdz", ecp="ccecp", verbose=0)
    return molecule, molecule.RHF().run(), {}


def many_determinants():
    molecule = pyscf.M(atom="Li 0 0 0; H 0 0.2 1.6", basis="sto-3g", verbose=0)
    mean_field = molecule.RHF().run()
    return molecule, mean_field, {"mc": pyscf.mcscf.CASCI(mean_field, 3, 2).run(), "tol": 1e-8}


def one_spin_empty():
    molecule = pyscf.M(atom="H 0 0 0; H 0.1 0.2 1", basis="6-31g", spin=2, verbose=0)
    return molecule, molecule.UHF().run(), {}


def helium_cell(basis="gth-szv"):
    return pyscf.pbc.gto.M(atom="He 0 0 0", a=2.6 * np.eye(3), basis=basis, pseudo="gth-pade", mesh=[11] * 3, verbose=0)


def complex_crystal():
    cell = helium_cell()
    mean_field = pyscf.pbc.scf.KRHF(cell, cell.make_kpts([2, 1, 1], scaled_center=[0.1, 0.2, 0.3])).run()
    return pyqmc.api.get_supercell(cell, np.diag([2, 1, 1])), mean_field, {}


@functools.cache
def correlated_water():
    molecule, mean_field, _ = water()
    return molecule, mean_field, {"mc": pyscf.mcscf.CASCI(mean_field, 4, 4).run(), "tol": 1e-3}


@functools.cache
def correlated_crystal():
    cell = helium_cell("gth-dzv")
    mean_field = pyscf.pbc.scf.KRHF(cell, cell.make_kpts([2, 1, 1], scaled_center=[0.1, 0.2, 0.3])).run()
    lowest, first, second = [[0], [0]], [[1], [0]], [[0], [1]]  # the bands at each k-point
    determinants = [(0.9, [lowest, lowest]), (0.1j, [first, first]), (-0.2, [second, first]), (0.1, [lowest, second])]
    return pyqmc.api.get_supercell(cell, np.diag([2, 1, 1])), mean_field, {"determinants": determinants}


@pytest.fixture(scope="module", params=[water, many_determinants, one_spin_empty, complex_crystal, correlated_crystal])
def system(request):
    return request.param()


def start(system, walkers=8):
    molecule, mean_field, options = system
    np.random.seed(3)
    configs = pyqmc.api.initial_guess(molecule, walkers)
    return *(slater(molecule, mean_field, **options) for slater in CLASSES), configs


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = [ours[key] for key in theirs], list(theirs.values())
    if isinstance(theirs, tuple | list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_allclose(ours, theirs, rtol=1e-8, atol=1e-10, equal_nan=False, strict=True)


def test_pyqmcs_own_checks(system):
    wf, _, configs = start(system)
    assert (wf.dtype is complex) == hasattr(system[0], "a")
    wf.recompute(configs)
    testwf.test_mask(wf, 0, configs.make_irreducible(0, configs.configs[:, 0] + 0.1), np.arange(8) % 2 == 0)
    if wf.dtype is float:  # these two drop imaginary parts
        testwf.test_testvalue_many(wf, configs)
        testwf.test_testvalue_aux(wf, configs, configs.copy())
    for check in (testwf.test_updateinternals, testwf.test_wf_gradient_laplacian, testwf.test_wf_gradient_value):
        assert max(check(wf, configs).values()) < 1e-8
    assert testwf.test_wf_gradient(wf, configs) < 1e-5
    assert testwf.test_wf_pgradient(wf, configs, delta=1e-7) < 1e-5


def test_every_method_agrees_with_pyqmc(system):
    ours, theirs, configs = start(system)
    assert_same(ours.recompute(configs), theirs.recompute(configs))
    electrons = np.arange(configs.configs.shape[1])
    for e in electrons:
        epos, mask = configs.make_irreducible(e, configs.configs[:, e] + 0.3), (np.arange(8) + e) % 3 > 0
        for method in ("gradient", "gradient_value", "gradient_laplacian", "testvalue"):
            assert_same(getattr(ours, method)(e, epos), getattr(theirs, method)(e, epos))
        assert_same(ours.testvalue(e, epos, mask), theirs.testvalue(e, epos, mask))
        assert_same(ours.testvalue(e, configs, mask), theirs.testvalue(e, configs, mask))
        assert_same(ours.testvalue_many(electrons, epos), theirs.testvalue_many(electrons, epos))
        saved = theirs.testvalue(e, epos)[1] if e % 2 else None
        configs.move(e, epos, mask)
        for wf in (ours, theirs):
            wf.updateinternals(e, epos, configs, mask, saved)
    for wf in (ours, copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))):
        assert_same(wf.value(), theirs.value())
        assert_same(wf.pgradient(), theirs.pgradient())


def vmc_energies(wf, configs, molecule, _):
    accumulators = {"energy": pyqmc.api.EnergyAccumulator(molecule)}
    return pyqmc.api.vmc(wf, configs, nblocks=3, nsteps_per_block=2, accumulators=accumulators)[0]["energytotal"]


def dmc_energies(wf, configs, molecule, _):
    accumulators = {"energy": pyqmc.api.EnergyAccumulator(molecule)}
    options = {"nblocks": 3, "nsteps_per_block": 2, "tstep": 0.05, "vmc_warmup": 1}
    return pyqmc.api.rundmc(wf, configs, accumulators=accumulators, **options)[0]["energytotal"]


def optimised_energies(wf, configs, molecule, to_optimise):
    gradient = pyqmc.api.gradient_generator(molecule, wf, to_optimise)
    short = {"nblocks": 2, "nsteps_per_block": 2}
    _, steps = pyqmc.api.line_minimization(
        wf, configs, gradient, max_iterations=2, npts=4, vmcoptions=short, warmup_options=short
    )
    return np.concatenate([[step["energy"] for step in steps], *(p.ravel() for p in wf.parameters.values())])


@pytest.mark.parametrize("method", [vmc_energies, dmc_energies, optimised_energies])
@pytest.mark.parametrize("make", [correlated_water, correlated_crystal])
def test_runs_are_reproduced_with_the_same_seed(make, method):
    system, results = make(), []
    for which in (0, 1):
        *wfs, configs = start(system, walkers=12)
        jastrow, free = pyqmc.api.generate_jastrow(system[0])
        to_optimise = {f"wf2{name}": where for name, where in free.items()}
        to_optimise["wf1det_coeff"] = np.arange(len(wfs[which].parameters["det_coeff"])) > 0
        to_optimise["wf1mo_coeff_alpha"] = np.ones(wfs[which].parameters["mo_coeff_alpha"].shape, bool)
        results.append(method(MultiplyWF(copy.deepcopy(wfs[which]), jastrow), configs, system[0], to_optimise))
    np.testing.assert_allclose(*results, rtol=1e-9, atol=1e-9, equal_nan=False)


def test_new_coefficients_count_at_once():
    *wfs, configs = start(many_determinants())
    for wf in wfs:
        wf.recompute(configs)
        wf.parameters["det_coeff"][1] += 0.5
    assert_same(*(wf.value() for wf in wfs))
    epos = configs.make_irreducible(0, configs.configs[:, 0] + 0.3)
    assert_same(*(wf.gradient(0, epos) for wf in wfs))


def test_several_points_a_walker(system):
    *wfs, configs = start(system)
    for wf in wfs:
        wf.recompute(configs)
    points = configs.make_irreducible(1, configs.configs[:, 1, None] + np.random.standard_normal((8, 6, 3)))
    for mask in (None, np.arange(8) % 3 == 0):
        assert_same(*(wf.testvalue(1, points, mask) for wf in wfs))


@pytest.mark.parametrize("x", [0, 1e-17, 1e-9])
@pytest.mark.parametrize("weight", [0.6, 2])  # of the term that vanishes: with 2 it is the reference
def test_one_of_several_determinants_may_be_zero(x, weight):
    molecule = pyscf.M(atom="He 0 0 0", basis="cc-pvdz", verbose=0)
    mean_field = molecule.RHF().run()
    mean_field.mo_coeff = np.eye(5)  # orbital 2 is p_x, which is exactly zero where x is
    wf = fermidet.pyqmc.Slater(molecule, mean_field, determinants=[(0.8, [[0], [0]]), (weight, [[2], [3]])])
    configs = pyqmc.api.initial_guess(molecule, 2)
    off_node = configs.make_irreducible(0, configs.configs[:, 0].copy())
    on_node = configs.make_irreducible(0, off_node.configs * [[x, 1, 1], [1, 1, 1]])
    before = wf.recompute(configs)
    ratio, _ = wf.testvalue(0, on_node)
    wf.updateinternals(0, on_node, configs)
    assert_same(wf.testvalue(0, off_node)[0], 1 / ratio)
    wf.updateinternals(0, off_node, configs)
    assert_same(wf.value(), before)
    assert_same(wf.testvalue(0, on_node)[0], ratio)


def test_a_determinant_that_is_zero_still_has_derivatives():
    molecule = pyscf.M(atom="Be 0 0 0", basis="cc-pvdz", verbose=0)
    mean_field = molecule.RHF().run()
    mean_field.mo_coeff = np.eye(14)  # orbital 3 is p_x, which is exactly zero where x is
    determinants = [(0.8, [[0, 1], [0, 1]]), (0.6, [[1, 3], [0, 2]])]
    wf, _, configs = start((molecule, mean_field, {"determinants": determinants}))
    configs.configs[::2, :2, 0] = 0
    assert testwf.test_wf_pgradient(wf, configs, delta=1e-7) < 1e-5


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("make", [water, many_determinants, complex_crystal])
def test_walkers_that_start_with_two_electrons_at_one_place_come_right(make):
    ours, theirs, configs = start(make(), walkers=24)
    configs.configs[4:, 1] = configs.configs[4:, 0]
    if hasattr(configs, "wrap"):
        configs.wrap[4:, 1] = configs.wrap[4:, 0]
    with pytest.warns(UserWarning, match="zero"):
        _, configs = pyqmc.api.vmc(ours, configs, nblocks=1, nsteps_per_block=20)
    assert (configs.configs[:, 0] != configs.configs[:, 1]).all()
    assert_same(ours.value(), theirs.recompute(configs))
    assert_same(ours.pgradient(), theirs.pgradient())
    for e in range(configs.configs.shape[1]):
        epos = configs.make_irreducible(e, configs.configs[:, e] + 0.3)
        assert_same(ours.testvalue(e, epos), theirs.testvalue(e, epos))
        assert_same(ours.gradient_laplacian(e, epos), theirs.gradient_laplacian(e, epos))


@pytest.mark.parametrize("name", ["mo_coeff_alpha", "det_coeff"])
def test_complex_parameters_on_a_real_system(system, name):
    wf, _, configs = start(system)
    wf.recompute(configs)
    old = wf.parameters[name]
    wf.parameters[name] = old + 0.3j * np.random.standard_normal(old.shape)
    assert wf.dtype is complex
    sign, logarithm = wf.recompute(configs)
    epos, moved = configs.make_irreducible(0, configs.configs[:, 0] + 0.3), configs.copy()
    moved.move(0, epos, np.ones(8, bool))
    new_sign, new_logarithm = copy.deepcopy(wf).recompute(moved)
    ratio = new_sign / sign * np.exp(new_logarithm - logarithm)
    assert_same(wf.testvalue(0, epos)[0], ratio)
    assert_same(wf.gradient_value(0, epos)[1], ratio)
    assert_same(wf.testvalue_many(np.arange(2), epos)[:, 0], ratio)
    assert testwf.test_wf_gradient(wf, configs) < 1e-5
    assert testwf.test_wf_pgradient(wf, configs, delta=1e-7) < 1e-5


def test_complex_orbitals_on_a_real_crystal():
    cell = helium_cell()
    wf, _, configs = start((pyqmc.api.get_supercell(cell, np.eye(3)), pyscf.pbc.scf.KRHF(cell).run(), {}))
    sign, logarithm = wf.recompute(configs)
    assert wf.dtype is float
    wf.parameters["mo_coeff_alpha"] = wf.parameters["mo_coeff_alpha"] * np.exp(0.4j)
    assert_same(wf.recompute(configs), (sign * np.exp(0.4j), logarithm))


def test_masked_entries_are_refused():
    wf, _, configs = start(many_determinants())
    wf.recompute(configs)
    epos, mask = configs.electron(0), np.ma.array(np.ones(8, bool), mask=np.arange(8) == 3)
    for call in (lambda: wf.testvalue(0, epos, mask), lambda: wf.updateinternals(0, epos, configs, mask)):
        with pytest.raises(ValueError, match="`mask` has masked entries"):
            call()
