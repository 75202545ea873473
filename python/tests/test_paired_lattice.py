"""Lattices with a pairing, against the sum over matchings."""

import pickle

import fermidet
import numpy as np
import pytest
from frameworks import Framework, need, wide
from lattices import PairedProblem, Problem, assert_within_tolerance


def test_chains_follow_brute_force(xp, rng, dtype):
    problem = PairedProblem(rng, dtype=dtype)
    lattice, moves = fermidet.Lattice(xp(problem.occupied), **problem.parameters(xp), delay=3), problem.moves(40)
    steps = problem.steps(moves, 5, 100)
    ends, accepted, _ = problem.walk(problem.occupied, moves, *steps)
    assert np.array_equal(xp.host(lattice.walk(xp(moves), *map(xp, steps))), accepted) and accepted.sum() > 10
    assert np.array_equal(xp.host(lattice.occupied()), ends)
    assert_within_tolerance(xp.host(lattice.ratios(xp(moves))), problem.ratios(ends, moves), dtype)

    problem.pairing = PairedProblem(rng, dtype=dtype).pairing
    lattice.load(pairing=xp(problem.pairing))
    twin = pickle.loads(pickle.dumps(lattice))
    sign, logabspsi = map(xp.host, twin.slogpsi())
    assert_within_tolerance(sign * np.exp(logabspsi) / [problem.psi(x) for x in ends], np.ones(5), dtype)
    expected = np.zeros((5, 10, 10), wide(problem.pairing).dtype)
    for own, x in zip(expected, ends, strict=True):
        own[np.ix_(x, x)] = np.linalg.inv(wide(problem.pairing)[x][:, x]).T / 2
    assert_within_tolerance(xp.host(twin.log_derivatives()), expected, dtype)


def test_paired_orbitals_walk_as_their_determinant(xp, rng):
    problem = Problem(rng, [(20, 8)], np.complex128)
    (u,), moves = problem.orbitals, problem.moves(100, 2)
    steps = list(map(xp, problem.steps(moves, 5, 500)))
    ends = []
    for parameters in ({"orbitals": xp(u)}, {"pairing": xp(u @ np.kron(np.eye(4), [[0, 1], [-1, 0]]) @ u.T)}):
        lattice = fermidet.Lattice(xp(problem.occupied), jastrow=xp(problem.jastrow), **parameters)
        assert xp.host(lattice.walk(xp(moves), *steps)).min() > 10
        ends.append(xp.host(lattice.occupied()))
    assert np.array_equal(*ends)


def test_bad_input_is_named(rng):
    problem = PairedProblem(rng)
    occupied, pairing = problem.occupied, problem.pairing
    lattice = fermidet.Lattice(occupied.tolist(), pairing=pairing.tolist())
    for error, cause, call in [
        (ValueError, "skew", lambda: lattice.load(pairing=np.triu(pairing))),
        (ValueError, "particles", lambda: lattice.load(~occupied)),
        (TypeError, "was made with", lambda: lattice.load(orbitals=pairing)),
        (ValueError, "odd", lambda: fermidet.Lattice([np.arange(10) < 3], pairing=pairing)),
        (ValueError, "`occupied` has shape", lambda: fermidet.Lattice(occupied[:0], pairing=pairing)),
        (ValueError, "`pairing` has shape", lambda: fermidet.Lattice(occupied, pairing=pairing[:, :4])),
        (TypeError, "exactly one of", lambda: fermidet.Lattice(occupied, pairing[:, :4], pairing)),
    ]:
        with pytest.raises(error, match=cause):
            call()
    assert np.array_equal(lattice.occupied(), occupied)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_under_jit(device, rng, dtype):
    jax, xp = need("jax"), Framework(f"jax-{device}")
    from fermidet.jax import lattice_ratios, lattice_walk

    problem = PairedProblem(rng, dtype=dtype)
    moves, parameters = problem.moves(40), problem.parameters(xp)
    steps = problem.steps(moves, 5, 60)

    @jax.jit
    @jax.vmap
    def both(occupied, *steps):
        walk = lattice_walk(occupied, moves, *steps, particles=4, **parameters)
        return walk.occupied, lattice_ratios(walk.occupied, moves, particles=4, **parameters)

    ends, ratios = map(xp.host, both(xp(problem.occupied), *steps))
    assert np.array_equal(ends, problem.walk(problem.occupied, moves, *steps)[0])
    assert_within_tolerance(ratios, problem.ratios(ends, moves), dtype)
    with pytest.raises(TypeError, match="`particles` must be given"):
        lattice_ratios(ends, moves, **parameters)
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="particles"):
        lattice_ratios(xp(ends), moves, particles=6, **parameters).block_until_ready()
