"""fermidet.Expansion against direct sums."""

import copy
import itertools
import pickle
import runpy
import sys
from pathlib import Path

import fermidet
import numpy as np
import pytest
from frameworks import need, random, wide

SHAPES = (3, 7), (0, 2), (2, 5)  # particles and orbitals
WALKERS = 4


def draw(rng, dtype=np.float64):
    orbitals = [random(rng, (WALKERS, *shape), dtype) for shape in SHAPES]
    occupations = [np.array([rng.permutation(count)[:n] for _ in range(6)]) for n, count in SHAPES]
    return orbitals, occupations, rng.integers(6, size=(20, 3)), random(rng, 20, dtype)


def products(orbitals, occupations, terms):
    each = zip(orbitals, occupations, terms.T, strict=True)
    return np.prod([np.linalg.det(wide(a)[:, :, lists].swapaxes(1, 2))[:, chosen] for a, lists, chosen in each], axis=0)


def psi(orbitals, occupations, terms, coefficients):
    return products(orbitals, occupations, terms) @ wide(coefficients)


def replaced(orbitals, species, row, values):
    moved = [a.copy() for a in orbitals]
    moved[species][np.arange(len(values)), row] = values
    return moved


def assert_near(actual, expected):
    bound = 1e-5 if np.finfo(actual.dtype).bits == 32 else 1e-9
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=bound, atol=bound, equal_nan=False)


def value(expansion, host=np.asarray):
    sign, logarithm = map(host, expansion.slogpsi())
    return sign * np.exp(logarithm)


def test_a_chain_agrees_with_direct_sums(xp, dtype, rng):
    orbitals, *described = draw(rng, dtype)
    e = fermidet.Expansion(list(map(xp, orbitals)), list(map(xp, described[0])), *map(xp, described[1:]))
    assert (len(e), xp.host(e.orbitals(0)).dtype) == (WALKERS, dtype)
    for step, species in enumerate([0, 0, 2, 0, 2, 2]):
        n, count = SHAPES[species]
        row, values = rng.integers(n, size=WALKERS), random(rng, (WALKERS, 2, count), dtype)
        mask = rng.random(WALKERS) < 0.7
        moved = [replaced(orbitals, species, row, values[:, j]) for j in range(2)]
        ratios = np.stack([psi(each, *described) for each in moved], axis=1) / psi(orbitals, *described)[:, None]
        assert_near(xp.host(e.ratios(species, xp(row[::-1]), xp(values[::-1]), [3, 2, 1, 0])), ratios[::-1])
        line = xp.host(e.inverse_row(species, xp(row)))
        np.testing.assert_allclose((line * values[:, 0]).sum(-1), ratios[:, 0], atol=1e-5 * abs(line).max())
        if step == 3:
            e.store(species, xp(row), xp(values[:, 0]), xp(mask))
        elif step % 2:
            assert_near(xp.host(e.update(species, xp(row), xp(values[:, 0]), xp(mask))), ratios[:, 0])
        else:
            assert_near(xp.host(e.propose(species, xp(row), xp(values))), ratios)
            np.testing.assert_array_equal(xp.host(e.accept(xp(mask))), mask)
        orbitals[species][mask] = moved[0][species][mask]
    total = psi(orbitals, *described)
    assert_near(value(e, xp.host), total)
    assert_near(xp.host(e.log_derivatives()), products(orbitals, *described[:2]) / total[:, None])
    assert not xp.host(e.info).any()
    for species, (n, count) in enumerate(SHAPES):
        np.testing.assert_array_equal(xp.host(e.orbitals(species)), orbitals[species])
        values, ratios = random(rng, (WALKERS, n, 2, count), dtype), np.empty((WALKERS, n, 2), total.dtype)
        for i, j in np.ndindex(n, 2):
            ratios[:, i, j] = psi(replaced(orbitals, species, i, values[:, i, j]), *described) / total
        assert_near(xp.host(e.row_ratios(species, xp(values))), ratios)


def test_copies_gathers_and_packs(xp, rng):
    orbitals, *described = draw(rng)
    e = fermidet.Expansion(list(map(xp, orbitals)), *described, capacity=9, tolerance=1e-9)
    e.label = "mine"
    e.gather([2, 2, 0, 1, 3])
    total = psi(orbitals, *described)
    for twin in (copy.deepcopy(e), pickle.loads(pickle.dumps(e))):
        assert (twin.label, twin.capacity, twin.tolerance, twin.device) == ("mine", 9, 1e-9, e.device)
        assert_near(value(twin, xp.host), total[[2, 2, 0, 1, 3]])
        twin.unpack(e.pack([4]), [0])
        twin.load(2, xp(2 * orbitals[2][:1]), [2])
        assert_near(value(twin, xp.host), total[[3, 2, 0, 1, 3]] * [1, 1, 4, 1, 1])


def test_arguments_as_users_hold_them(rng):
    orbitals, occupations, terms, coefficients = draw(rng)
    e = fermidet.Expansion(
        (np.asfortranarray(orbitals[0]), orbitals[1].astype(np.float32), orbitals[2].tolist()),
        [occupations[0].astype(np.uint8), occupations[1].tolist(), np.asfortranarray(occupations[2], ">i2")],
        np.asfortranarray(terms),
        (1j * coefficients).tolist(),
    )
    total = 1j * psi(orbitals, occupations, terms, coefficients)
    terms[:] = 0
    assert (e.dtype, e.terms.any(), e.coefficients.flags.writeable) == (np.complex128, True, False)
    assert_near(value(e), total)
    assert "20 terms, 4 walkers of (3, 0, 2) particles" in repr(e)
    single = fermidet.Expansion([a.astype(np.float32) for a in orbitals], occupations, terms, coefficients)
    assert single.dtype == np.float32


def test_from_determinants(rng):
    orbitals, occupations, terms, coefficients = draw(rng)
    lists = [own[chosen] for own, chosen in zip(occupations, terms.T, strict=True)]
    e = fermidet.Expansion.from_determinants(orbitals, lists, coefficients)
    assert [len(own) for own in e.occupations] == [len({*map(tuple, own)}) for own in lists]
    total = psi(orbitals, occupations, terms, coefficients)
    assert_near(value(e), total)
    assert_near(e.log_derivatives(), products(orbitals, occupations, terms) / total[:, None])
    lists[2][17, 1] = 5
    with pytest.raises(ValueError, match=r"`occupations\[2\]\[17, 1\]` is 5, out of range for 5"):
        fermidet.Expansion.from_determinants(orbitals, lists, coefficients)
    lists[0][11] = 4, 1, 4
    with pytest.raises(ValueError, match=r"`occupations\[0\]\[11\]` has orbital 4 twice"):
        fermidet.Expansion.from_determinants(orbitals, lists, coefficients)


@pytest.mark.parametrize(("nelecas", "ncore"), [((3, 2), 1), (5, (2, 0)), ((2, 0), 0), ((5, 1), 0)])
def test_from_ci_follows_pyscf(rng, nelecas, ncore):
    need("pyscf")
    from pyscf import fci

    counts, cores = (3, 2) if nelecas == 5 else nelecas, np.broadcast_to(ncore, 2)
    ci = random(rng, [fci.cistring.num_strings(5, count) for count in counts])
    orbitals = [random(rng, (WALKERS, core + count, core + 5)) for core, count in zip(cores, counts, strict=True)]
    strings = [fci.cistring.gen_occslst(range(5), count) for count in counts]
    lists = [
        np.array([[*range(core), *(core + row)] for row in own], int) for core, own in zip(cores, strings, strict=True)
    ]
    terms = np.array(list(itertools.product(*map(range, ci.shape))))
    for given, cutoff in ((ci, 0), (ci.ravel(), 0.3), (np.asfortranarray(ci), 0.3)):
        e = fermidet.Expansion.from_ci(orbitals, given, 5, nelecas, ncore, cutoff)
        np.testing.assert_array_equal(e.coefficients, ci[abs(ci) > cutoff])
        assert_near(value(e), psi(orbitals, lists, terms, (ci * (abs(ci) > cutoff)).ravel()))


@pytest.mark.filterwarnings("ignore::UserWarning:pyscf")
def test_from_a_selected_ci(rng):
    pyscf = need("pyscf")
    from pyscf import fci, mcscf

    molecule = pyscf.M(atom="Li 0 0 0; H 0 0 1.6", basis="sto-3g", verbose=0)
    casci = mcscf.CASCI(molecule.RHF().run(), 6, 4)
    casci.fcisolver = fci.SCI(molecule).set(select_cutoff=5e-3, ci_coeff_cutoff=5e-3)
    ci, orbitals = casci.run().ci, random(rng, (2, WALKERS, 2, 6))
    whole = fci.selected_ci.to_fci(ci, 6, (2, 2))
    assert ci.size < whole.size
    assert_near(*(value(fermidet.Expansion.from_ci(orbitals, vector, 6, 4)) for vector in (ci, whole)))


@pytest.mark.parametrize(
    ("place", "bad", "error", "message"),
    [
        (0, [], ValueError, "`orbitals` is empty"),
        (0, 3, TypeError, "an array for each species"),
        (0, [np.eye(2)], ValueError, r"`orbitals\[0\]` has shape \(2, 2\)"),
        (0, [np.ones((1, 2, 3))] * 2, ValueError, "`orbitals` has 2 species, and `occupations` 1"),
        (0, [np.ones((1, 3, 3))], ValueError, r"`orbitals\[0\]` has 3 particles"),
        (1, [[[0, 1], [0, 3]]], ValueError, "species 0, determinant 1: entry 1 is orbital 3, out of range"),
        (1, [[[0, 1], [2, 2]]], ValueError, "species 0, determinant 1: entry 1 names orbital 2 a second time"),
        (1, [[[0, 1], [2]]], ValueError, r"`occupations\[0\]` is no array"),
        (1, [[[0, 1], [0, 1.5]]], TypeError, r"`occupations\[0\]` has type float64"),
        (2, [[0], [2]], ValueError, "term 1 has determinant 2 of species 0, out of range"),
        (2, [[0, 0], [1, 1]], ValueError, "a column for each of 1 species"),
        (2, np.zeros((0, 1), int), ValueError, "at least one row"),
        (3, [1], ValueError, r"`coefficients` has shape \(1,\)"),
        (3, [1, np.inf], ValueError, "the coefficient of term 1 is not finite"),
        (3, np.ma.array([1, 2], mask=[0, 1]), ValueError, "masked"),
    ],
)
def test_a_bad_sum_is_refused(place, bad, error, message):
    arguments = [[np.ones((1, 2, 3))], [[[0, 1], [0, 2]]], [[0], [1]], [1, 2]]
    arguments[place] = bad
    with pytest.raises(error, match=message):
        fermidet.Expansion(*arguments)


def test_bad_calls_are_refused(rng):
    orbitals, *described = draw(rng)
    e, values = fermidet.Expansion(orbitals, *described), random(rng, (WALKERS, 7))
    for call, error, message in [
        (lambda: e.propose(3, 0, values), ValueError, "`species`: 3 is out of range"),
        (lambda: e.propose(0.0, 0, values), TypeError, "`species` is 0.0"),
        (lambda: e.propose(1, 0, values), ValueError, "`row`: 0 is out of range"),
        (lambda: e.propose(2, 0, values), ValueError, "`values` has shape"),
        (lambda: e.propose(0, 0, 1j * values), TypeError, "must be real"),
        (e.accept, RuntimeError, "no live proposal"),
        (lambda: e.from_ci(orbitals[::2], np.ones((3, 3)), 4, (3, 2)), ValueError, r"must have shape \(4, 6\)"),
        (lambda: e.from_ci(orbitals[::2], np.ones((4, 6)), 4, (3, 2), cutoff=1), ValueError, "leaves no term"),
        (lambda: e.from_ci(orbitals[::2], np.full((4, 6), np.nan), 4, 5), ValueError, "not finite"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_the_casci_example_meets_its_energy(monkeypatch):
    need("pyscf")
    monkeypatch.setattr(sys, "argv", ["casci.py"])
    assert runpy.run_path(str(Path(__file__).parents[1] / "examples" / "casci.py"))["main"]() == 0
