"""The state `Pfaffian`, against Pfaffians computed afresh."""

import pickle

import fermidet
import numpy as np
import pytest
from frameworks import Framework, assert_close, random, regular, wide
from skew import by_definition, regular_skew


def replaced(a, row, values):
    b = a.copy()
    b[:, row], b[:, :, row] = values, -values
    b[:, row, row] = 0
    return b


def test_moves(xp, rng, dtype):
    a = regular_skew(rng, (3, 6, 6), dtype)
    state = fermidet.Pfaffian(xp(a), delay=4)
    assert (state.shape, state.delay, len(state)) == ((3, 6, 6), 4, 3)
    for row in (0, 3, 0):
        values, mask = a[:, row] + random(rng, (3, 6), dtype) / 8, np.array([True, False, True])
        b = replaced(a, row, values)
        exact = by_definition(wide(b)) / by_definition(wide(a))
        assert_close((xp.host(state.inverse_row(row)) * values).sum(-1), exact)
        assert_close(xp.host(state.propose(row, xp(values))), exact)
        assert_close(xp.host(state.ratios(row, xp(values[[2]]), [2])), exact[[2]])
        assert xp.host(state.accept(xp(mask))).tolist() == mask.tolist()
        a = np.where(mask[:, None, None], b, a)
    sign, logabspf = map(xp.host, state.slogpf())
    assert_close(sign * np.exp(logabspf), by_definition(wide(a)))
    assert_close(xp.host(state.row_ratios(xp(a[:, :, None]))), np.ones((3, 6, 1)))
    np.testing.assert_array_equal(xp.host(state.matrix()), a)
    assert_close(xp.host(state.inverse()), np.linalg.inv(wide(a)))
    b = regular_skew(rng, a.shape, dtype)
    assert_close(xp.host(state.propose_rows(list(range(6)), xp(b))), by_definition(wide(b)) / by_definition(wide(a)))


def pair_function(x, y):
    apart = x[..., :, None] - y[..., None, :]
    return np.sin(3 * apart) + np.sign(apart)


def test_a_sweep_moves_particles(xp, rng):
    old, thresholds, coupling = rng.random((5, 6)), np.log(rng.random((5, 6))), rng.normal(size=(5, 6, 6))
    new, state = old + rng.normal(size=old.shape) / 4, fermidet.Pfaffian(xp(pair_function(old, old)))
    offers = xp(pair_function(new, old)), xp(pair_function(new, new))
    accepted = xp.host(state.sweep(*offers, xp(thresholds), xp(coupling), power=1.5))
    for row in range(6):
        trial = np.where(np.arange(6) == row, new, old)
        ratio = by_definition(pair_function(trial, trial)) / by_definition(pair_function(old, old))
        wanted = 1.5 * np.log(abs(ratio)) + (coupling[:, row, :row] * accepted[:, :row]).sum(1) > thresholds[:, row]
        assert accepted[:, row].tolist() == wanted.tolist()
        old = np.where(wanted[:, None], trial, old)
    assert 0 < accepted.sum() < accepted.size
    assert_close(xp.host(state.matrix()), pair_function(old, old))


def test_tables_and_refresh(xp, rng, dtype):
    a, values = regular_skew(rng, (3, 6, 6), dtype), random(rng, (3, 2, 6), dtype)
    state, dual = fermidet.Pfaffian(xp(a)), np.linalg.inv(wide(a)).swapaxes(1, 2)
    assert_close(xp.host(state.ratio_table(xp(values))), dual @ values.swapaxes(1, 2))
    assert_close(xp.host(state.ratio_table(xp(values[0]))), dual @ values[0].T)
    assert_close(xp.host(state.inverse_rows(1, 4)), dual[:, 1:5])
    assert (xp.host(state.drift()) < 100 * np.finfo(dtype).eps).all()
    state.refresh(mask=xp(np.array([False, True, False])))
    state.refresh(1)
    assert xp.host(state.inversions).tolist() == [0, 1, 0]
    with pytest.raises(ValueError, match="out of range"):
        state.inverse_rows(3, 4)


def test_packs_and_pickles_cross_devices(xp, rng):
    a = regular_skew(rng, (3, 6, 6), np.float64)
    state, on_host = fermidet.Pfaffian(xp(a)), fermidet.Pfaffian(a[:1])
    state.update(2, xp(2 * a[:, 2]))
    on_host.unpack(state.pack())
    on_host.gather([2, 0])
    state.unpack(on_host.pack())
    copy, moved = pickle.loads(pickle.dumps(state)), replaced(a, 2, 2 * a[:, 2])[[2, 0]]
    assert copy.device == state.device
    np.testing.assert_array_equal(xp.host(copy.matrix()), moved)
    assert_close(xp.host(copy.inverse()), np.linalg.inv(moved))
    assert not xp.host(copy.inversions).any()


def test_a_pairing_of_orbitals_walks_as_their_determinant(rng):
    u, j = regular(rng, (4, 8, 8)), np.kron(np.eye(4), [[0, 1], [-1, 0]])
    slater, pairs = fermidet.Slater(u), fermidet.Pfaffian(u @ j @ u.swapaxes(1, 2))
    for step in range(200):
        orbitals = random(rng, (4, 8)) / 3
        ratio = slater.propose(step % 8, orbitals)
        np.testing.assert_allclose(pairs.propose(step % 8, np.einsum("wi,ij,wkj->wk", orbitals, j, u)), ratio, 1e-8)
        mask = ratio**2 > rng.random(4)
        assert (slater.accept(mask) == pairs.accept(mask)).all()
        u[mask, step % 8] = orbitals[mask]
    np.testing.assert_allclose(pairs.slogpf(), slater.slogdet(), 1e-9)


def test_branching_and_pickles(rng):
    a = regular_skew(rng, (2, 4, 4), np.complex64)
    state = fermidet.Pfaffian(np.triu(a), 3, 7, 1e-2, triangle="upper")
    state.gather([1, 1, 0])
    state.label = "mine"
    copy = pickle.loads(pickle.dumps(state))
    assert (copy.shape, copy.dtype, copy.delay, copy.capacity) == ((3, 4, 4), np.complex64, 3, 7)
    assert (copy.tolerance, copy.label) == (1e-2, "mine")
    np.testing.assert_array_equal(copy.matrix(), a[[1, 1, 0]])
    np.testing.assert_array_equal(copy.inverse(), state.inverse())
    with pytest.raises(ValueError, match="kind"):
        copy.unpack(fermidet.Slater(a).pack())


def test_bad_input(rng):
    with pytest.raises(ValueError, match="even n"):
        fermidet.Pfaffian(np.zeros((1, 3, 3)))
    state = fermidet.Pfaffian(np.stack([np.ones((2, 2)), [[0, 2], [-2, 0]]]))
    assert state.info.tolist() == [fermidet.INFO_NOT_SKEW, 0]
    np.testing.assert_array_equal(state.update(0, [[0, 1], [0, 1]]), [np.nan, 0.5])
    state.unpack(state.pack())
    assert state.info.tolist() == [fermidet.INFO_NOT_FINITE, 0]
    with pytest.raises(RuntimeError, match="no live proposal"):
        state.accept()


def test_moves_replay_from_a_torch_graph(rng):
    xp = Framework("torch-cuda")
    torch, a = xp.module, regular_skew(rng, (32, 12, 12), np.float64)
    matrices, state = xp(a), fermidet.Pfaffian(xp(a), delay=5)

    def sweep():
        for row in range(12):
            matrices[:, row] *= 2
            matrices[:, :, row] *= 2
            state.accept(state.propose(row, matrices[:, row]) > 1)
        return state.slogpf().logabspf, fermidet.slogpf(matrices, check=False).logabspf

    sweep()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logarithms = sweep()
    for _ in range(3):
        graph.replay()
    for found in logarithms:
        assert_close(xp.host(found), fermidet.slogpf(256 * a).logabspf)
    assert_close(256 * xp.host(state.inverse()), np.linalg.inv(a))
