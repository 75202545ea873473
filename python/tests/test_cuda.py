"""Streams and graphs, which only a GPU has."""

import gc

import fermidet
import numpy as np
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
