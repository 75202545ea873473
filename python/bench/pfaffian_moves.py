"""Times a sweep of `fermidet.Pfaffian` beside lrux's, on the CPU in double, and measures its guard.

Run it on one core, as with `taskset -c 0`. Half of the moves are accepted. lrux runs in one jitted scan, plain and at
several delays, and is told each change and decision beforehand. Ours is called from Python twice a move.
"""

import argparse
import functools
import math
import time
from collections.abc import Callable
from typing import Any

import fermidet
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def random_skew(rng: np.random.Generator, walkers: int, n: int) -> Floats:
    a = rng.standard_normal((walkers, n, n))
    return a - a.swapaxes(1, 2)


def store(a: Floats, row: int, values: Floats, mask: NDArray[np.bool_]) -> None:
    a[mask, row], a[mask, :, row] = values[mask], -values[mask]
    a[:, row, row] = 0


def lrux_sweep(delay: int, a: Any, changes: Any) -> Callable[[], Any]:
    """Gives the ratios, (walkers, n). The first inverses are not timed."""
    import jax
    import lrux

    def block(carrier: Any, moves: Any) -> tuple[Any, Any]:
        ratios = []
        for step in range(max(delay, 1)):
            move = moves[0][step], moves[1][step]
            ratio, carrier = (
                lrux.pf_lru_delayed(carrier, move, True, step) if delay else lrux.pf_lru(carrier, move, True)
            )
            ratios.append(ratio)
        return lrux.merge_pf_delays(carrier) if delay else carrier, jax.numpy.stack(ratios)

    def walk(carrier: Any, own: Any) -> tuple[Any, Any]:
        blocks = own.reshape(-1, max(delay, 1), len(own)), jax.numpy.arange(len(own)).reshape(-1, max(delay, 1))
        carrier, ratios = jax.lax.scan(block, carrier, blocks)
        return carrier, ratios.ravel()

    start = jax.vmap(functools.partial(lrux.init_pf_carrier, max_delay=delay))(a) if delay else jax.numpy.linalg.inv(a)
    sweep, changes = jax.jit(jax.vmap(walk)), jax.numpy.asarray(changes)
    return lambda: jax.block_until_ready(sweep(start, changes))[1]


def race(n: int, walkers: int) -> None:
    import jax

    jax.config.update("jax_enable_x64", True)
    rng = np.random.default_rng(n)
    first = random_skew(rng, walkers, n)
    a, values, masks = first.copy(), np.empty((n, walkers, n)), rng.random((n, walkers)) < 0.5
    changes = np.zeros((walkers, n, n))
    for row in range(n):
        values[row] = 0.95 * a[:, row] + 0.3 * rng.standard_normal((walkers, n)) * (np.arange(n) != row)
        changes[:, row] = masks[row, :, None] * (values[row] - a[:, row])
        store(a, row, values[row], masks[row])
    state, ratios, ours, theirs = fermidet.Pfaffian(first), np.empty((n, walkers)), math.inf, math.inf
    for _ in range(3):
        state.load(first)
        start = time.perf_counter()
        for row in range(n):
            state.propose(row, values[row], out=ratios[row])
            state.accept(masks[row])
        state.flush()
        ours = min(ours, time.perf_counter() - start)
    for delay in (0, 4, 16):
        sweep = lrux_sweep(delay, first, changes)
        np.testing.assert_allclose(np.where(masks, ratios, 1).T, sweep(), rtol=1e-4)
        for _ in range(2):
            start = time.perf_counter()
            sweep()
            theirs = min(theirs, time.perf_counter() - start)
    print(f"| {n} | {walkers} | {1e6 * ours / n / walkers:.3g} | {theirs / ours:.2f} |", flush=True)


def follow(kind: str, dtype: type, tolerance: float | None, n: int = 24, walkers: int = 64) -> tuple[int, int, float]:
    """The ratios judged, those that miss the default tolerance, and the worst error over it, in 40 sweeps.

    The judge is a fresh inverse in double, wherever that is itself good to a hundredth of the tolerance.
    """
    rng, allowed = np.random.default_rng(1), 1e-3 if dtype is np.float32 else 1e-8
    scales = 10 ** rng.uniform(-2, 2, (walkers, n)) if kind == "scaled" else np.ones((walkers, n))
    a = (random_skew(rng, walkers, n) * scales[:, None] * scales[..., None]).astype(dtype).astype(np.float64)
    state, errors = fermidet.Pfaffian(a.astype(dtype), tolerance=tolerance), []
    for step in range(40 * n):
        row, noise = step % n, rng.standard_normal((walkers, n)) * scales * scales[:, step % n, None]
        values = 0.9 * a[:, row] + 0.6 * noise
        if kind == "nodes" and step % 7 == 0:
            values = a[:, row - 1] + 10 ** rng.uniform(-12, 0, (walkers, 1)) * noise
        values = values.astype(dtype).astype(np.float64) * (np.arange(n) != row)
        inverse = fermidet.skew_invert(a, check=False).inverse
        exact, ratio = (inverse[:, :, row] * values).sum(1), state.propose(row, values.astype(dtype))
        unit = np.maximum(np.maximum(1, abs(exact)), abs(values).max(1) / abs(a[:, row]).max(1))
        judged = (abs(a * inverse).sum((1, 2)) * 2.0**-53 < allowed / 100) & (state.slogpf().sign != 0)
        errors.append((abs(ratio - exact) / unit / allowed)[judged])
        wanted = np.full(walkers, True) if kind in ("unweighted", "nodes") else ratio**2 > rng.random(walkers)
        store(a, row, values, state.accept(wanted))
    found = np.nan_to_num(np.concatenate(errors), nan=np.inf)
    return len(found), int((found > 1).sum()), float(found.max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["race", "guard"])
    parser.add_argument("--shape", nargs="+", default=["32x256", "64x256", "128x64", "256x16"], help="NxWALKERS")
    options = parser.parse_args()
    if options.what == "race":
        print("| n | walkers | microseconds a move | lrux over it |")
        for shape in options.shape:
            race(*map(int, shape.split("x")))
        return
    print("| moves | type | ratios | misses | worst, over the tolerance | misses with no guard |")
    for dtype in (np.float64, np.float32):
        for kind in ("Metropolis", "scaled", "unweighted", "nodes"):
            count, misses, worst = follow(kind, dtype, None)
            print(
                f"| {kind} | {dtype.__name__} | {count} | {misses} | {worst:.2g} | {follow(kind, dtype, math.inf)[1]} |"
            )


if __name__ == "__main__":
    main()
