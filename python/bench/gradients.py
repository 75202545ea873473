"""Races the value and gradient of the sum of log|det| against PyTorch's or JAX's own, in single precision.

The last column is the value and gradient of a bare sum of the same matrices: the framework's own cost of any gradient.
"""

import argparse
import statistics
import time

import fermidet
import numpy as np


def values(ours, theirs):
    return lambda x: ours.slogdet(x).logabsdet.sum(), lambda x: theirs.slogdet(x).logabsdet.sum(), lambda x: x.sum()


def torch_contestants(matrices, options):
    import fermidet.torch
    import torch

    a = torch.from_numpy(matrices).to(options.device).requires_grad_(not options.compile)
    torch.autograd.set_multithreading_enabled(not options.one_thread)
    torch.compiler.reset()

    def contestant(value):
        if not options.compile:
            return lambda: torch.autograd.grad(value(a), a)[0]
        function = torch.compile(torch.func.grad_and_value(value), fullgraph=True)
        return lambda: function(a)[0]

    return *map(contestant, values(fermidet.torch, torch.linalg)), lambda _: a.is_cuda and torch.cuda.synchronize()


def jax_contestants(matrices, options):
    import fermidet.jax
    import jax

    a = jax.device_put(matrices, jax.devices(options.device)[0])

    def contestant(value):
        function = jax.jit(jax.value_and_grad(value))
        return lambda: function(a)[1]

    return *map(contestant, values(fermidet.jax, jax.numpy.linalg)), jax.block_until_ready


def milliseconds(run, wait, calls, queued):
    """The mean of a loop of calls, which waits for the device after each, or only at its end."""
    wait(run())
    start = time.perf_counter()
    for call in range(calls):
        gradient = run()
        if not queued or call == calls - 1:
            wait(gradient)
    return 1e3 * (time.perf_counter() - start) / calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=["torch", "jax"])
    parser.add_argument("--device", default="cuda", choices=["cpu", "cuda"])
    parser.add_argument("--batch", type=int, default=65536)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--one-thread", action="store_true", help="keep PyTorch's backward pass on the calling thread")
    parser.add_argument("--compile", action="store_true", help="compile PyTorch's functions, as JAX's always are")
    options = parser.parse_args()
    print(f"{options.framework}, {options.batch} matrices, {fermidet.describe_device(options.device)}")
    print("   n    waits  fermidet, ms  its own, ms  ratio  bare sum, ms")
    for n in (16, 32, 64):
        distinct = np.random.default_rng(n).standard_normal((1024, n, n), np.float32)
        contestants = {"torch": torch_contestants, "jax": jax_contestants}[options.framework]
        *runs, wait = contestants(distinct[np.arange(options.batch) % len(distinct)], options)
        ours, theirs = (np.array(run()[-64:].tolist()) for run in runs[:2])
        difference = np.median(abs(ours - theirs).max((1, 2)) / abs(theirs).max((1, 2)))
        if not difference < 1e-3:
            raise SystemExit(f"the gradients differ by {difference}")
        for queued in (False, True):
            calls = (128 // n) ** 2 // 2
            rounds = [[milliseconds(run, wait, calls, queued) for run in runs] for _ in range(options.rounds)]
            ours, theirs, bare = map(statistics.median, zip(*rounds, strict=True))
            waits = "once" if queued else "each"
            print(f"{n:4} {waits:>8} {ours:13.3f} {theirs:12.3f} {theirs / ours:6.1f} {bare:13.3f}")


if __name__ == "__main__":
    main()
