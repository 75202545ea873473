"""Slater on every framework, against determinants that NumPy computes from scratch."""

import copy
import os
import pickle
from pathlib import Path

import fermidet
import numpy as np
import pytest
from frameworks import assert_close, random, regular, wide

W, N = 5, 6


def replaced(a, row, values):
    """`a` with one row of each walker replaced."""
    result = a.copy()
    result[np.arange(len(a)), ..., row, :] = values
    return result


def ratio(new, old):
    return np.linalg.det(wide(new)) / np.linalg.det(wide(old))


def near(rng, rows):
    """Candidates whose ratios are far from zero."""
    return rows + random(rng, rows.shape, rows.dtype) / 16


def assert_holds(xp, slater, a):
    for ours, exact in zip(slater.slogdet(), np.linalg.slogdet(wide(a)), strict=True):
        assert_close(xp.host(ours), exact)
    np.testing.assert_array_equal(xp.host(slater.matrix()), a, strict=True)
    assert_close(xp.host(slater.inverse()), np.linalg.inv(wide(a)))


@pytest.mark.parametrize("batch", [(W,), (W, 2)])
def test_moves(xp, rng, dtype, batch):
    a = regular(rng, (*batch, N, N), dtype)
    slater = fermidet.Slater(xp(a), delay=3)
    for step in range(8):
        row = rng.integers(N, size=W) if step % 2 else step % N
        values, mask = near(rng, a[np.arange(W), ..., row, :]), rng.random(W) < 0.6
        new = replaced(a, row, values)
        arguments = xp(row) if step % 2 else row, xp(values)
        if step % 3:
            assert_close(xp.host(slater.propose(*arguments)), ratio(new, a))
            assert_close(xp.host(slater.ratios(*arguments)), ratio(new, a))
            assert_close((xp.host(slater.inverse_row(arguments[0])) * values).sum(-1), ratio(new, a))
            assert (mask == xp.host(slater.accept(xp(mask))).T).all()
        else:
            assert_close(xp.host(slater.update(*arguments, xp(mask))), ratio(new, a))
        a[mask] = new[mask]
    assert_holds(xp, slater, a)


def test_propose_commits_first_and_carries_derivatives(xp, rng):
    a = regular(rng, (W, N, N))
    slater = fermidet.Slater(xp(a), delay=4)
    first, vectors, mask = near(rng, a[:, 0]), random(rng, (W, 3, N)), np.array([0, 1, 2, 0, 256])
    slater.propose(0, xp(first))
    ratios = xp.host(slater.propose(np.int8(1), xp(vectors), accept=xp(mask)))
    a[mask != 0, 0] = first[mask != 0]
    assert_close(ratios, np.stack([ratio(replaced(a, 1, vectors[:, j]), a) for j in range(3)], axis=1))
    assert xp.host(slater.pending).tolist() == [0, 1, 1, 0, 1]
    slater.flush()
    assert not xp.host(slater.pending).any()
    with pytest.raises(RuntimeError, match="no live proposal"):
        slater.accept(True)


@pytest.mark.parametrize("columns", [False, True])
def test_blocks(xp, rng, columns):
    a = regular(rng, (W, N, N), np.complex128)
    slater = fermidet.Slater(xp(a))
    for lines in (np.array([4, 1]), np.array([rng.permutation(N)[:3] for _ in range(W)], np.int32)):
        new = a.copy()
        view, where = new.swapaxes(1, 2) if columns else new, (np.arange(W)[:, None], lines)
        view[where] = near(rng, view[where])
        propose = slater.propose_columns if columns else slater.propose_rows
        assert_close(xp.host(propose(xp(lines), xp(view[where]))), ratio(new, a))
        assert xp.host(slater.accept()).all()
        a = new
    assert_holds(xp, slater, a)


def test_sweep(xp, rng):
    a = regular(rng, (W, N, N))
    proposals, thresholds, coupling = near(rng, a), random(rng, (W, N), np.float32) / 9, random(rng, (W, N, N)) / 9
    slater = fermidet.Slater(xp(a))
    accepted = xp.host(slater.sweep(xp(proposals), xp(thresholds), xp(coupling), power=1.5))
    expected = np.zeros((W, N), bool)
    for i in range(N):
        new = replaced(a, i, proposals[:, i])
        expected[:, i] = 1.5 * np.log(abs(ratio(new, a))) + (coupling[:, i] * expected).sum(1) > thresholds[:, i]
        a[expected[:, i]] = new[expected[:, i]]
    assert 0.2 < expected.mean() < 0.8
    np.testing.assert_array_equal(accepted, expected, strict=True)
    assert_holds(xp, slater, a)


def test_benzene_walks_as_with_direct_determinants(xp):
    path = Path(os.environ.get("FERMIDET_TEST_DATA") or "/") / "benzene.npz"
    if not path.exists():
        pytest.skip("FERMIDET_TEST_DATA does not hold benzene.npz")
    data = np.load(path)
    slater = fermidet.Slater(xp(data["matrices"]))
    for proposals, thresholds, accepted in zip(data["proposals"], data["thresholds"], data["accepted"], strict=True):
        np.testing.assert_array_equal(xp.host(slater.sweep(xp(proposals), xp(thresholds))), accepted)
    np.testing.assert_allclose(xp.host(slater.slogdet().logabsdet), data["logabsdet"], rtol=1e-9)


@pytest.mark.parametrize("batch", [(W,), (W, 2)])
def test_ratios_without_a_move(xp, rng, batch):
    a = regular(rng, (*batch, N, N))
    slater, dual = fermidet.Slater(xp(a)), np.linalg.inv(a).swapaxes(-1, -2)
    own = random(rng, (*batch, 3, N, N)).swapaxes(-2, -3)
    shared, listed = own[..., 0, :, :], [3, 3, 0]
    table = dual @ shared.swapaxes(-1, -2)
    assert_close(xp.host(slater.row_ratios(xp(own))), (own * dual[..., None, :]).sum(-1))
    assert_close(xp.host(slater.ratio_table(xp(shared))), table)
    for_all = random(rng, (11, N))
    assert_close(xp.host(slater.ratio_table(xp(for_all))), dual @ for_all.T)
    assert_close(xp.host(slater.ratios(2, xp(shared[listed]), xp(listed))), table[listed][..., 2, :])
    assert xp.host(slater.ratios(2, xp(shared[:0]), [])).shape == (0, *batch[1:], 3)
    assert_close(xp.host(slater.inverse_rows(1, 4)), dual[..., 1:5, :])
    assert_close(xp.host(slater.inverse(transpose=True)), dual)


def test_a_zero_ratio_is_refused_unless_forced(xp, rng):
    a = regular(rng, (2, N, N))
    slater, values = fermidet.Slater(xp(a)), a[:, 2] * [[0], [2]]
    slater.propose(2, xp(values))
    assert xp.host(slater.accept()).tolist() == [False, True]
    assert xp.host(slater.info).tolist() == [fermidet.INFO_REFUSED, 0]
    slater.update(2, xp(values), force=True)
    assert xp.host(slater.info).tolist() == [3, 0]
    slater.update(2, xp(a[:, 2]))
    assert_holds(xp, slater, a)


def test_load_drift_and_refresh(xp, rng, dtype):
    a, b = regular(rng, (W, N, N), dtype), regular(rng, (2, N, N), dtype)
    slater = fermidet.Slater(xp(a), tolerance=np.inf)  # a guard would mend the wrong inverse
    slater.load(xp(b), [4, 0])
    a[[4, 0]] = b
    assert_holds(xp, slater, a)
    sign, logabsdet = np.linalg.slogdet(b)
    wrong = 1.5 * np.linalg.inv(b).swapaxes(1, 2)
    slater.load(xp(b), [1, 2], xp(wrong), transpose=True, sign=xp(sign), logabsdet=xp(logabsdet + 1))
    a[[1, 2]] = b
    assert_close(xp.host(slater.slogdet().logabsdet)[1:3], logabsdet + 1)
    assert_close(xp.host(slater.inverse(transpose=True))[1:3], wrong)
    assert (xp.host(slater.drift()) > 0.01).tolist() == [False, True, True, False, False]
    slater.refresh(0.01, xp(np.arange(W) == 1))
    assert (xp.host(slater.drift()) > 0.01).tolist() == [False, False, True, False, False]
    slater.refresh(0.01)
    assert_holds(xp, slater, a)


def test_population(xp, rng):
    a = regular(rng, (W, N, N))
    slater = fermidet.Slater(xp(a), capacity=7)
    assert (len(slater), slater.capacity, slater.dtype) == (W, 7, xp(a).dtype)
    assert slater.nbytes > 2 * a.nbytes
    everyone, two = slater.pack(), slater.pack([3, 1])
    parents = rng.integers(W, size=12)
    slater.gather(xp(parents))
    slater.unpack(bytearray(two), range(2))
    assert_holds(xp, slater, a[[3, 1, *parents[2:]]])
    slater.gather([])
    assert slater.shape == (0, N, N)
    slater.unpack(np.frombuffer(everyone, np.uint8))
    assert_holds(xp, slater, a)
    assert_holds(xp, fermidet.Slater.from_packed(two, like=xp(a)), a[[3, 1]])
    np.testing.assert_array_equal(fermidet.Slater.from_packed(two).matrix(), a[[3, 1]], strict=True)
    with pytest.raises(ValueError, match="out of range"):
        slater.gather(xp([0, 1, 2, 3, W]))
        slater.synchronize()


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_are_whole_and_independent(xp, rng, duplicate):
    a = regular(rng, (W, 1, N, N), np.float32)
    slater = fermidet.Slater(xp(a), delay=2, capacity=9, precision="single")
    a[:, :, 0] *= 2
    slater.update(0, xp(a[:, :, 0]))
    slater.label = "up"
    twin = duplicate(slater)
    slater.update(1, xp(3 * a[:, :, 1]))
    assert (twin.delay, twin.capacity, twin.device, twin.label) == (2, 9, slater.device, "up")
    assert_holds(xp, twin, a)


@pytest.mark.parametrize("duplicate", [copy.copy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("capacity", [None, 3000])
def test_a_copy_has_room_for_its_walkers_or_what_was_asked(rng, duplicate, capacity):
    a = regular(rng, (1, 16, 16))
    slater = fermidet.Slater(a, capacity=capacity)
    slater.gather([0] * 5000)
    slater.gather([0])
    twin = duplicate(duplicate(slater))
    assert twin.capacity == (capacity or 1)
    assert twin.nbytes < 2 * fermidet.Slater(a, capacity=capacity).nbytes


def test_joined_packs(xp, rng):
    a = regular(rng, (W, N, N))
    first, second = fermidet.Slater(a[:2]).pack(), fermidet.Slater(a[2:]).pack()
    assert_holds(xp, fermidet.Slater.from_packed(first + second + bytes(100), like=xp(a)), a)
    slater = fermidet.Slater(xp(a))
    slater.unpack(second + first, [4, 3, 2, 1, 0])
    with pytest.raises(ValueError, match="pack 2 .* is truncated"):
        slater.unpack(first + second[:-1])
    assert_holds(xp, slater, a[[1, 0, 4, 3, 2]])


FIRST_PICKLE = """
80049512010000000000008c086665726d69646574948c06536c617465729493942981947d94288c067061636b65649443906665726d69646574
010000000200000002000000000000000100000000000000010000000000000001000000000000000000000000000040000000000000f03f0000
0000000000000000000000001040000000000000e03f0000000000000080000000000000c0bf000000000000d03f000000000000f03f73ab3b3f
b2a200400000000000000000751a4d3d45510148948c096672616d65776f726b948c056e756d7079948c06646576696365948c03637075948c07
737461636b656494898c086361706163697479944b018c09707265636973696f6e944e8c0a61747472696275746573947d9475622e
"""


def test_a_pickle_of_the_first_release_opens():
    slater = pickle.loads(bytes.fromhex(FIRST_PICKLE))
    np.testing.assert_array_equal(slater.matrix(), [[[2.0, 1.0], [0.0, 4.0]]], strict=True)
    np.testing.assert_array_equal(slater.inverse(), [[[0.5, -0.125], [0.0, 0.25]]])


def test_no_particles(xp):
    slater = fermidet.Slater(xp(np.zeros((W, 2, 0, 0))))
    assert_holds(xp, slater, np.zeros((W, 2, 0, 0)))
    assert xp.host(slater.ratio_table(xp(np.zeros((W, 2, 3, 0))))).shape == (W, 2, 0, 3)


def test_out_and_converted_arguments(rng):
    a = regular(rng, (W, N, N), np.complex64)
    slater, out, committed = fermidet.Slater(a), np.zeros((W, 2), np.complex64), np.zeros(W, bool)
    values, rows = rng.integers(1, 9, (W, N)), np.arange(2 * W, dtype=">u2")[::2] % N
    slater.propose(rows, values, out=out[:, 1])
    assert_close(out[:, 1], ratio(replaced(a, rows, values), a))
    assert slater.accept(np.array([[0, 9]] * W, np.int16)[:, 1], out=committed) is committed
    assert committed.all()
    assert not out[:, 0].any()


V = np.ones((W, N))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda s: fermidet.Slater(np.eye(3)), ValueError, r"`a` has shape \(3, 3\)"),
        (lambda s: fermidet.Slater(np.ones((2, 0, 3, 3))), ValueError, "`a` has shape"),
        (lambda s: fermidet.Slater([np.eye(3)], delay=0), ValueError, "`delay`"),
        (lambda s: fermidet.Slater([np.eye(3)], capacity=1.5), TypeError, "`capacity`"),
        (lambda s: fermidet.Slater([np.eye(3)], capacity=2**40), ValueError, "capacity"),
        (lambda s: fermidet.Slater([np.eye(3)], tolerance=0), ValueError, "`tolerance`"),
        (lambda s: fermidet.Slater([np.eye(3)], tolerance=np.nan), ValueError, "`tolerance`"),
        (lambda s: fermidet.Slater([np.eye(3)], tolerance="1e-8"), TypeError, "`tolerance`"),
        (lambda s: fermidet.Slater.from_packed(b"", tolerance=-1), ValueError, "`tolerance`"),
        (lambda s: s.propose(N, V), ValueError, "`row`: 6 is out of range"),
        (lambda s: s.propose(-1, V), ValueError, "`row`: -1 is out of range"),
        (lambda s: s.propose(2**70, V), ValueError, "`row`"),
        (lambda s: s.propose(1.0, V), TypeError, "`row` has type float64"),
        (lambda s: s.propose([0, 1], V), ValueError, r"`row` has shape \(2,\), and must have \(5,\)"),
        (lambda s: s.propose(0, V[0]), ValueError, r"`values` has shape \(6,\), and must have \(5, 6\)"),
        (lambda s: s.propose(0, V * 1j), TypeError, "`values` has type complex128, and must be real"),
        (lambda s: s.propose(0, V, out=np.empty(W + 1)), ValueError, "`out` has shape"),
        (lambda s: s.propose(0, V, accept=[True]), ValueError, "`accept` has shape"),
        (lambda s: s.accept(V[:, 0]), TypeError, "`mask` has type float64"),
        (lambda s: s.propose_rows([0, 1], V[:, None]), ValueError, "`values` has shape"),
        (lambda s: s.propose_columns(0, V[:, None]), ValueError, "`columns` has shape"),
        (lambda s: s.sweep(np.ones((W, N, N)), V * 1j), TypeError, "`thresholds` has type complex128"),
        (lambda s: s.sweep(np.ones((W, N, N)), V, power=0), ValueError, "`power`"),
        (lambda s: s.ratios(0, V, walkers=V[:, 0] > 0), TypeError, "`walkers` has type bool"),
        (lambda s: s.row_ratios(np.ones((W, N, N))), ValueError, r"must have \(5, 6, m, 6\)"),
        (lambda s: s.inverse_rows(4, 3), ValueError, "`first` is 4 and `count` is 3"),
        (lambda s: s.load(np.ones((W, N, N)), sign=V[:, 0]), ValueError, "`inverse`"),
        (lambda s: s.refresh(-1), ValueError, "`tolerance`"),
        (lambda s: s.gather([0, W]), ValueError, "`indices`: 5 is out of range"),
        (lambda s: s.gather(None), TypeError, "`indices`"),
        (lambda s: s.unpack(fermidet.Slater([np.eye(N)]).pack()[:-1]), ValueError, "truncated"),
        (lambda s: s.unpack(b""), ValueError, "truncated"),
        (lambda s: s.unpack("text"), TypeError, "`data`"),
    ],
)
def test_a_refusal_names_the_argument_and_loses_nothing(rng, call, error, words):
    a = regular(rng, (W, N, N))
    slater = fermidet.Slater(a)
    slater.propose(1, 2 * a[:, 1])
    with pytest.raises(error, match=words):
        call(slater)
    assert slater.accept().all()
    np.testing.assert_array_equal(slater.matrix(), replaced(a, 1, 2 * a[:, 1]))
