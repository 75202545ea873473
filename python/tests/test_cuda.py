"""Streams, graphs and the vendor's arithmetic, which only a GPU has."""

import gc
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import fermidet
import numpy as np
import pytest
from frameworks import Framework, assert_close, regular


def test_torch_calls_queue_on_the_current_stream(rng):
    xp = Framework("torch-cuda")
    torch, a = xp.module, regular(rng, (64, 20, 20), np.float32)
    source, late = xp(a), xp(0 * a)
    slater = fermidet.Slater(source)

    def work():
        late.copy_(source)
        return fermidet.invert(late, check=False), slater.propose(0, late[:, 0])

    with torch.cuda.stream(torch.cuda.Stream()):
        work()  # loads the kernels, and fills the allocator's cache
        late.zero_()
        torch.cuda._sleep(2_000_000_000)
        result, ratio = work()
        assert not torch.cuda.current_stream().query()
        assert_close(xp.host(result.inverse), np.linalg.inv(a))
        assert_close(xp.host(result.logabsdet), np.linalg.slogdet(a)[1])
        assert_close(xp.host(ratio), np.ones(64))


def test_a_state_follows_cupy_from_stream_to_stream(rng):
    xp = Framework("cupy-cuda")
    cupy, a = xp.module, regular(rng, (256, 40, 40))
    slater = fermidet.Slater(xp(a))
    for row in range(6):
        with cupy.cuda.Stream(non_blocking=True):
            slater.update(row, 2 * xp(a[:, row]))
            fermidet.slogdet(xp(a))
        gc.collect()
    assert_close(xp.host(slater.slogdet().logabsdet), np.linalg.slogdet(a)[1] + 6 * np.log(2))


def test_moves_replay_from_a_torch_graph(rng):
    xp = Framework("torch-cuda")
    torch, a = xp.module, regular(rng, (32, 12, 12), np.float32)
    proposals, slater = xp(a), fermidet.Slater(xp(a), delay=5)

    def sweep():
        proposals.mul_(2)
        for row in range(12):
            slater.accept(slater.propose(row, proposals[:, row]) > 1)
        slater.flush()
        return slater.slogdet().logabsdet, fermidet.invert(proposals, check=False).inverse

    sweep()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logabsdet, inverse = sweep()
    for _ in range(3):
        graph.replay()
    assert_close(xp.host(logabsdet), np.linalg.slogdet(16 * a)[1])
    assert_close(xp.host(inverse), np.linalg.inv(16 * a))
    assert not xp.host(slater.info).any()


def hold_up(cupy):
    """Occupies the current stream for about 0.2 s."""
    source = """extern "C" __global__ void spin() {
        const long long end = clock64() + 400000000LL;
        while (clock64() < end) {}
    }"""
    cupy.RawKernel(source, "spin")((1,), (1,), ())


def test_a_state_follows_cupy_from_thread_to_thread(rng):
    xp = Framework("cupy-cuda")
    cupy, a = xp.module, regular(rng, (16, 20, 20))
    slater, same, doubled = fermidet.Slater(xp(a)), xp(a[:, 0]), xp(2 * a[:, 0])

    def move(values):
        with cupy.cuda.Stream.ptds:
            hold_up(cupy)
            return slater.update(0, values)

    def read():
        with cupy.cuda.Stream.ptds:
            return slater.slogdet().logabsdet.get()

    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        for values in (same, doubled):  # the first round loads the kernels, which waits for the device
            first.submit(move, values).result()
            logabsdet = second.submit(read).result()
    assert_close(logabsdet, np.linalg.slogdet(a)[1] + np.log(2))


def test_threads_on_their_own_streams_do_not_race_on_the_workspace(rng):
    xp = Framework("cupy-cuda")
    cupy, batches = xp.module, regular(rng, (2, 4, 300, 300))
    arrays, barrier = [xp(a) for a in batches], threading.Barrier(2, timeout=60)
    cupy.cuda.Device().synchronize()

    def work(a):
        with cupy.cuda.Stream.ptds:
            fermidet.invert(a)
            barrier.wait()
            inverses = [fermidet.invert(a, check=False).inverse for _ in range(20)]
            return [inverse.get() for inverse in inverses]

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(work, arrays))
    for a, inverses in zip(batches, results, strict=True):
        expected = np.linalg.inv(a)
        for inverse in inverses:
            assert_close(inverse, expected)


@pytest.mark.parametrize("in_another_thread", [False, True])
def test_dropping_a_state_leaves_a_torch_capture_valid(rng, in_another_thread):
    xp = Framework("torch-cuda")
    torch, counts = xp.module, xp(np.zeros(4))
    states = [fermidet.Slater(xp(regular(rng, (8, 12, 12))))]
    counts.add_(1)
    gc.collect()  # what earlier tests left behind

    def drop():
        states.clear()
        gc.collect()

    graph = torch.cuda.CUDAGraph()
    with ThreadPoolExecutor(1) as pool, torch.cuda.graph(graph):
        counts.add_(1)
        if in_another_thread:
            pool.submit(drop).result()
        else:
            drop()
        counts.add_(1)
    graph.replay()
    assert_close(xp.host(counts), np.full(4, 3.0))


INVERT_WITH_EACH_PROVIDER = """
import sys, cupy, fermidet, numpy
a, inverses = cupy.asarray(numpy.load(sys.argv[1])), {}
for provider in ("own", "auto", "vendor"):
    fermidet.configure(provider=provider)
    try:
        inverses[provider] = fermidet.invert(a, check=False).inverse.get()
    except fermidet.UnavailableError as error:
        print(provider, error)
numpy.savez(sys.argv[2], **inverses)
"""


def invert_in_environment(a, folder, **variables):
    """The inverse by each provider that gives one, and the others' errors. cuBLAS may read its variables only once."""
    np.save(folder / "a.npy", a)
    command = [sys.executable, "-c", INVERT_WITH_EACH_PROVIDER, folder / "a.npy", folder / "inverses.npz"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    with np.load(folder / "inverses.npz") as inverses:
        return dict(inverses), done.stdout


def test_the_environment_cannot_turn_on_tf32(rng, tmp_path):
    Framework("cupy-cuda")
    a = regular(rng, (1, 6160, 6160), np.float32)  # large enough for the vendor's solver
    plain, _ = invert_in_environment(a, tmp_path, NVIDIA_TF32_OVERRIDE="0")
    inverses, errors = invert_in_environment(a, tmp_path, NVIDIA_TF32_OVERRIDE="1")
    np.testing.assert_array_equal(inverses["own"], plain["own"])
    np.testing.assert_array_equal(inverses["auto"], plain["own"])
    assert "vendor" not in inverses
    assert "NVIDIA_TF32_OVERRIDE" in errors


def test_the_environment_cannot_turn_on_emulation(rng, tmp_path):
    Framework("cupy-cuda")
    a = regular(rng, (1, 4112, 4112), np.complex128)
    inverses, errors = invert_in_environment(
        a,
        tmp_path,
        CUBLAS_EMULATE_DOUBLE_PRECISION="1",
        CUBLAS_EMULATION_STRATEGY="eager",
        CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT="15",
    )
    assert_close(inverses["own"], np.linalg.inv(a))
    np.testing.assert_array_equal(inverses["auto"], inverses["own"])
    assert "CUBLAS_EMULATE_DOUBLE_PRECISION" in errors
