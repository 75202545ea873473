"""`Lattice` against brute force, with every framework."""

import copy
import pickle

import fermidet
import numpy as np
import pytest
from frameworks import random, wide
from lattices import Problem, assert_frequencies, assert_within_tolerance, fermi_sea


def make(xp, problem, **options):
    return fermidet.Lattice(xp(problem.occupied), **problem.parameters(xp), **options)


def amplitudes(xp, lattice):
    sign, logabspsi = map(xp.host, lattice.slogpsi())
    return sign * np.exp(logabspsi)


@pytest.mark.parametrize("with_jastrow", [False, True])
def test_chains_follow_brute_force(xp, rng, dtype, with_jastrow):
    problem = Problem(rng, dtype=dtype, with_jastrow=with_jastrow)
    lattice, occupied, moves = make(xp, problem, delay=3), problem.occupied, problem.moves(60)
    assert (len(lattice), lattice.shape) == (5, (5, 13))
    for power in (2, 1, 0.5):
        steps = problem.steps(moves, 5, 80)
        occupied, *counts = problem.walk(occupied, moves, *steps, power)
        found = lattice.walk(xp(moves), *map(xp, steps), power, return_applied=True)
        assert np.array_equal(list(map(xp.host, found)), counts) and counts[0].sum() > 10
        assert np.array_equal(xp.host(lattice.occupied()), occupied)
        ratios = xp.host(lattice.ratios(xp(moves)))
        assert ratios.dtype == dtype
        assert_within_tolerance(ratios, problem.ratios(occupied, moves), dtype)
        assert_within_tolerance(amplitudes(xp, lattice) / [problem.psi(x) for x in occupied], np.ones(5), dtype)
    assert not xp.host(lattice.info).any()


def test_moves_of_the_callers_own(xp, rng, dtype):
    problem = Problem(rng, dtype=dtype, walkers=20)
    lattice, occupied = make(xp, problem), problem.occupied.copy()
    for _ in range(6):
        moves = problem.moves(20, 2)
        ratios, after = zip(*map(problem.ratio, occupied, moves), strict=True)
        assert_within_tolerance(xp.host(lattice.propose(xp(moves))), np.array(ratios), dtype)
        lattice.ratios(xp(moves)), lattice.occupied(), lattice.slogpsi(), lattice.log_derivatives()
        mask = np.abs(ratios) > rng.random(20)
        assert np.array_equal(xp.host(lattice.accept(xp(mask))), mask)
        for w in np.flatnonzero(mask):
            occupied[w] = after[w]
        assert np.array_equal(xp.host(lattice.occupied()), occupied)
    assert (occupied != problem.occupied).any()
    with pytest.raises(RuntimeError, match="proposal"):
        lattice.accept()


def test_derivatives_and_new_parameters(xp, rng, dtype):
    problem = Problem(rng, dtype=dtype, with_jastrow=False)
    lattice, moves = make(xp, problem), problem.moves(30)
    other = Problem(rng, dtype=dtype, walkers=9)
    for name in ("orbitals", "jastrow", "occupied"):
        setattr(problem, name, getattr(other, name))
        lattice.load(**{name: (other.parameters(xp) | {"occupied": xp(other.occupied)})[name]})
        assert_within_tolerance(xp.host(lattice.ratios(xp(moves))), problem.ratios(problem.occupied, moves), dtype)
    parts = np.split(problem.occupied, [7], axis=1)
    for found, block, part in zip(lattice.log_derivatives(), problem.orbitals, parts, strict=True):
        expected = np.zeros((9, *block.shape), wide(block).dtype)
        for w, x in enumerate(part):
            expected[w, x] = np.linalg.inv(wide(block)[x]).T
        assert_within_tolerance(xp.host(found), expected, dtype)


def test_one_matrix_and_plain_hops(xp, rng):
    problem = Problem(rng, [(9, 4)], with_jastrow=False)
    hops = problem.moves(12, 1)
    for orbitals in (xp(problem.orbitals[0]), problem.orbitals[0].tolist()):
        lattice = fermidet.Lattice(xp(problem.occupied), orbitals)
        assert_within_tolerance(xp.host(lattice.ratios(hops[:, 0].tolist())), problem.ratios(problem.occupied, hops))
        assert lattice.log_derivatives().shape == (5, 9, 4)


def test_blocks_may_be_empty_full_or_of_several_types(xp, rng):
    problem = Problem(rng, [(3, 0), (5, 2), (2, 2), (4, 1)])
    problem.orbitals[1] = random(rng, (5, 2), np.complex64)
    lattice, moves = make(xp, problem), problem.moves(80, 2)
    assert_within_tolerance(xp.host(lattice.ratios(xp(moves))), problem.ratios(problem.occupied, moves))
    assert lattice.ratios(xp(moves[:0])).shape == (5, 0)
    assert not xp.host(lattice.walk(xp(moves), *map(xp, problem.steps(moves, 5, 0)))).any()
    lattice.load(xp(problem.occupied[:0]))
    assert lattice.ratios(xp(moves)).shape == (0, 80)


@pytest.mark.parametrize("held", ["bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"])
def test_occupations_of_any_type(xp, rng, held):
    problem = Problem(rng)
    lattice = fermidet.Lattice(xp(problem.occupied.astype(held)), **problem.parameters(xp))
    assert np.array_equal(xp.host(lattice.occupied()), problem.occupied)


def test_any_layout(rng):
    problem = Problem(rng)
    moves = problem.moves(40)
    choices, thresholds = problem.steps(moves, 5, 50)
    expected = problem.walk(problem.occupied, moves, choices, thresholds)[0]
    for lay_out in (
        np.asfortranarray,
        lambda x: np.flip(np.flip(x).copy()),
        lambda x: x.repeat(2, -1)[..., ::2],
        lambda x: x.astype(x.dtype.newbyteorder()),
        np.ndarray.tolist,
    ):
        lattice = fermidet.Lattice(lay_out(problem.occupied.astype(np.int16)), **problem.parameters(lay_out))
        accepted, ends = np.empty(5, np.int32), np.empty((13, 5), bool).T
        assert lattice.walk(*map(lay_out, (moves.astype(np.int16), choices, thresholds)), out=accepted) is accepted
        assert np.array_equal(lattice.occupied(out=ends), expected)


def test_sampled_frequencies(xp, rng):
    problem = Problem(rng, [(5, 2), (4, 2)], np.complex128, walkers=10000)
    lattice = make(xp, problem)
    hops = np.array([(a, b) for a in range(9) for b in range(a) if (a < 5) == (b < 5)])
    lattice.walk(xp(hops), *map(xp, problem.steps(hops, 10000, 400)))
    every = problem.every_configuration()
    assert_frequencies(xp.host(lattice.occupied()), every, np.abs([problem.psi(x) for x in every]) ** 2)


def test_free_fermions_leave_their_nodes_and_have_no_variance(xp, rng):
    bonds, orbitals, energy = fermi_sea(4, 5)
    problem = Problem(rng, [(16, 5)], walkers=200)
    lattice = fermidet.Lattice(xp(problem.occupied), xp(orbitals))
    on_node = np.array([np.linalg.matrix_rank(orbitals[x], 1e-10) < 5 for x in problem.occupied])
    assert on_node.sum() > 10
    assert np.array_equal(xp.host(lattice.info) == fermidet.INFO_SINGULAR, on_node)
    lattice.walk(xp(bonds), *map(xp, problem.steps(bonds, 200, 300)))
    assert not xp.host(lattice.info).any()
    assert_within_tolerance(-xp.host(lattice.ratios(xp(bonds))).sum(1), np.full(200, energy))


def wrong_contents(xp, problem):
    """Pairs of what the message must name, and of a call on a lattice."""
    moves = problem.moves(4, 2)
    choices, thresholds = map(xp, problem.steps(moves, 5, 3))
    crowded, fractional, skew = problem.occupied.copy(), problem.occupied * 1.0, problem.jastrow.copy()
    crowded[3, :7], fractional[2, 4], skew[1, 2] = True, 0.5, 9
    return [
        ("particles", lambda lattice: lattice.load(xp(crowded))),
        ("0 or 1", lambda lattice: lattice.load(xp(fractional))),
        ("0 or 1", lambda lattice: lattice.load(xp(problem.occupied * 257))),
        ("symmetric", lambda lattice: lattice.load(xp(problem.occupied[::-1]), jastrow=xp(skew))),
        ("finite", lambda lattice: lattice.load(orbitals=[xp(np.nan * block) for block in problem.orbitals])),
        ("range", lambda lattice: lattice.ratios(xp([[0, 13]]))),
        ("range", lambda lattice: lattice.ratios(xp([[0, 2**32 + 1]]))),
        ("range", lambda lattice: lattice.propose(xp([[0, -1]] * 5))),
        ("twice", lambda lattice: lattice.walk(xp([[[0, 1], [1, 2]]] * 4), choices, thresholds)),
        ("range", lambda lattice: lattice.walk(xp(moves), choices + 4, thresholds)),
    ]


def test_wrong_contents_are_named_and_lose_nothing(xp, rng):
    problem = Problem(rng)
    lattice, moves = make(xp, problem), problem.moves(20)
    for cause, call in wrong_contents(xp, problem):
        with pytest.raises(ValueError, match=cause):
            call(lattice)
            lattice.synchronize()
        lattice.load()
        assert np.array_equal(xp.host(lattice.occupied()), problem.occupied)
        assert_within_tolerance(xp.host(lattice.ratios(xp(moves))), problem.ratios(problem.occupied, moves))
    with pytest.raises(ValueError, match="particles"):
        fermidet.Lattice(xp(~problem.occupied), **problem.parameters(xp))


def test_wrong_shapes_and_types_are_named(rng):
    problem = Problem(rng)
    lattice, occupied, orbitals = make(np.asarray, problem), problem.occupied, problem.orbitals
    steps, hop = np.zeros((5, 3), int), [[0, 1]]
    for error, cause, call in [
        (TypeError, "exactly one of", lambda: fermidet.Lattice(occupied)),
        (TypeError, "was made with", lambda: lattice.load(pairing=np.zeros((13, 13)))),
        (ValueError, "`occupied` has shape", lambda: fermidet.Lattice(occupied[0], orbitals)),
        (ValueError, "`occupied` has shape", lambda: fermidet.Lattice(occupied, orbitals[0])),
        (TypeError, "`occupied` has type", lambda: fermidet.Lattice(occupied + 0j, orbitals)),
        (ValueError, "`orbitals` has shape", lambda: fermidet.Lattice(occupied, [block.T for block in orbitals])),
        (ValueError, str(fermidet.MAX_MODES), lambda: fermidet.Lattice([], np.ones((fermidet.MAX_MODES + 1, 1)))),
        (ValueError, "`delay`", lambda: fermidet.Lattice(occupied, orbitals, delay=0)),
        (ValueError, "has 1 blocks", lambda: lattice.load(orbitals=orbitals[0])),
        (TypeError, "`orbitals` has type", lambda: lattice.load(orbitals=[1j * block for block in orbitals])),
        (TypeError, "`jastrow` has type", lambda: lattice.load(jastrow=1j * problem.jastrow)),
        (ValueError, "`jastrow` has shape", lambda: lattice.load(jastrow=np.eye(3))),
        (ValueError, "`moves` has shape", lambda: lattice.ratios([[0, 1, 2]])),
        (ValueError, "pairs", lambda: lattice.ratios([np.arange(10).reshape(5, 2)])),
        (TypeError, "`moves` has type", lambda: lattice.ratios([[0.0, 1.0]])),
        (ValueError, "`moves` has shape", lambda: lattice.propose(hop)),
        (ValueError, "`choices` has shape", lambda: lattice.walk(hop, steps[0], steps[0])),
        (ValueError, "`thresholds` has shape", lambda: lattice.walk(hop, steps, steps[:, :2])),
        (ValueError, "power", lambda: lattice.walk(hop, steps, steps, power=0)),
    ]:
        with pytest.raises(error, match=cause):
            call()


@pytest.mark.parametrize("with_jastrow", [False, True])
def test_copies_and_pickles_go_on_bit_for_bit(xp, rng, dtype, with_jastrow):
    problem = Problem(rng, dtype=dtype)
    lattice = fermidet.Lattice(
        xp(problem.occupied), list(map(xp, problem.orbitals)), delay=2, capacity=8, tolerance=0.01
    )
    lattice.load(jastrow=xp(problem.jastrow) if with_jastrow else None)
    moves = xp(problem.moves(50))
    steps = list(map(xp, problem.steps(moves, 5, 100)))
    lattice.walk(moves, *steps)
    lattice.note = "mine"
    twins = pickle.loads(pickle.dumps(lattice)), copy.deepcopy(lattice)
    for state in (lattice, *twins):
        state.walk(moves, *steps)
    for twin in twins:
        assert (repr(twin), twin.capacity, twin.tolerance, twin.note) == (repr(lattice), 8, 0.01, "mine")
        assert np.array_equal(xp.host(twin.ratios(moves)), xp.host(lattice.ratios(moves)))
        assert len(twin.log_derivatives()) == 2


def test_gather_pack_and_unpack(xp, rng):
    problem = Problem(rng)
    lattice, moves = make(xp, problem), problem.moves(20)
    packed = lattice.pack([4, 1])
    lattice.gather([0, 0, 3, 2, 2, 2, 0])
    lattice.unpack(packed, [1, 6])
    with pytest.raises(ValueError):
        lattice.unpack(packed[:-1])
    expected = problem.occupied[[0, 4, 3, 2, 2, 2, 1]]
    assert_within_tolerance(xp.host(lattice.ratios(xp(moves))), problem.ratios(expected, moves))
