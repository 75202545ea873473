"""Times a sweep of `fermidet.Pfaffian` beside lrux's, in double, and measures its guard.

On the CPU, run it on one core, as with `taskset -c 0`. On a GPU it needs CuPy. Half of the walkers take each move:
those that Metropolis's test favours; then any half, which lands some near nodes for the guard to mend. lrux runs in one
jitted scan, plain and at several delays, and is told each change and decision beforehand, so its time depends on
neither. Ours is called from Python twice a move; on a GPU, those calls are then replayed from a graph. Last comes a
sweep in one call.
"""

import argparse
import functools
import importlib
import math
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import fermidet
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

SHAPES = {
    "cpu": ["32x256", "64x256", "128x64", "256x16"],
    "cuda": ["32x16384", "64x4096", "128x2048", "256x512", "512x128", "1024x32"],
}
DELAYS = 0, 4, 16


def arrays_on(device: str) -> tuple[Any, Callable[[Any], Any], Callable[[], None]]:
    """The module of its arrays, what brings one to the host, and what waits for the device."""
    if device == "cpu":
        return np, np.asarray, lambda: None
    cupy = importlib.import_module("cupy")
    return cupy, cupy.asnumpy, cupy.cuda.runtime.deviceSynchronize


def random_skew(rng: np.random.Generator, walkers: int, n: int) -> Floats:
    a = rng.standard_normal((walkers, n, n))
    return a - a.swapaxes(1, 2)


def store(a: Floats, row: int, values: Floats, mask: NDArray[np.bool_]) -> None:
    a[mask, row], a[mask, :, row] = values[mask], -values[mask]
    a[:, row, row] = 0


@functools.cache
def lrux_walk(delay: int) -> Any:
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

    return jax.jit(jax.vmap(walk))


def lrux_start(delay: int, inverses: Any) -> Any:
    import jax
    import lrux

    start = inverses
    if delay:
        shapes = jax.eval_shape(jax.vmap(functools.partial(lrux.init_pf_carrier, max_delay=delay)), inverses)
        start = jax.device_put(jax.tree.map(lambda x: np.zeros(x.shape), shapes._replace(Ainv=None)))
        start = start._replace(Ainv=inverses)
    return start


def best_time(
    run: Callable[[], object], reset: Callable[[], object] = tuple, wait: Callable[[], object] = tuple
) -> float:
    best = math.inf
    for _ in range(3):
        reset()
        wait()
        start = time.perf_counter()
        run()
        wait()
        best = min(best, time.perf_counter() - start)
    return best


class Moves(NamedTuple):
    """Of some distinct walkers. A larger population repeats them, in memory of its own."""

    first: Floats
    values: Floats
    changes: Floats
    masks: NDArray[np.bool_]
    ratios: Floats
    logabspf: Floats


@functools.cache
def draw_moves(n: int, walkers: int, blind: bool) -> Moves:
    rng, count = np.random.default_rng(n), min(walkers, 256, max(2**20 // n**2, 2))
    first = random_skew(rng, count, n)
    a, state = first.copy(), fermidet.Pfaffian(first)
    values, changes, ratios = np.empty((n, count, n)), np.zeros((count, n, n)), np.empty((n, count))
    masks = np.empty((n, count), bool)
    for row in range(n):
        values[row] = 0.95 * a[:, row] + 0.3 * rng.standard_normal((count, n)) * (np.arange(n) != row)
        ratios[row] = state.propose(row, values[row])
        merits = (1 if blind else ratios[row] ** 2) / rng.random(count)
        masks[row] = state.accept(merits > np.median(merits))
        changes[:, row] = masks[row, :, None] * (values[row] - a[:, row])
        store(a, row, values[row], masks[row])
    return Moves(first, values, changes, masks, ratios, fermidet.slogpf(a).logabspf)


def time_ours(device: str, moves: Moves, walkers: int) -> list[float]:
    xp, to_host, wait = arrays_on(device)
    n, copies = len(moves.values), np.arange(walkers) % len(moves.first)
    picks, masks = xp.asarray(copies), np.ascontiguousarray(moves.masks[:, copies])
    start, offers = xp.asarray(moves.first).take(picks, 0), xp.asarray(moves.values).take(picks, 1)
    state, ratios, committed = fermidet.Pfaffian(start), xp.empty((n, walkers)), xp.empty(walkers, bool)
    calls = list(zip(range(n), offers, ratios, xp.asarray(masks), strict=True))
    proposals, thresholds = offers.swapaxes(0, 1), xp.asarray(np.where(masks.T, -np.inf, np.inf))

    def move_by_move() -> None:
        for row, offer, ratio, mask in calls:
            state.propose(row, offer, out=ratio)
            state.accept(mask, out=committed)
        state.flush()

    def measure(run: Callable[[], object]) -> float:
        best = best_time(run, lambda: state.load(start), wait)
        np.testing.assert_allclose(to_host(state.slogpf().logabspf), moves.logabspf[copies], rtol=1e-8)
        np.testing.assert_allclose(to_host(ratios), moves.ratios[:, copies], rtol=1e-7, atol=1e-7)
        return best

    times = [measure(move_by_move)]
    if device != "cpu":
        with xp.cuda.Stream(non_blocking=True) as stream:
            state.flush()
            stream.begin_capture()
            move_by_move()
            times.append(measure(stream.end_capture().launch))
    return [*times, measure(lambda: state.sweep(proposals, proposals, thresholds))]


def time_lrux(delay: int, moves: Moves, walkers: int) -> float:
    import jax

    jax.config.update("jax_enable_x64", True)
    copies, found = np.arange(walkers) % len(moves.first), []
    inverses, changes = (jax.numpy.take(x, copies, 0) for x in (fermidet.skew_invert(moves.first)[0], moves.changes))
    start = jax.block_until_ready((lrux_start(delay, inverses), changes))
    best = best_time(lambda: found.append(jax.block_until_ready(lrux_walk(delay)(*start))[1]))
    np.testing.assert_allclose(np.where(moves.masks, moves.ratios, 1).T[copies], found[-1], rtol=1e-4)
    return best


def race(device: str, n: int, walkers: int) -> None:
    """No first inversion is timed."""
    theirs, delay = min((time_lrux(delay, draw_moves(n, walkers, False), walkers), delay) for delay in DELAYS)
    for blind in False, True:
        ours = time_ours(device, draw_moves(n, walkers, blind), walkers)
        times = " | ".join(f"{1e6 * own / n:.3g} ({theirs / own:.2f})" for own in ours)
        takers = "any" if blind else "favoured"
        print(f"| {n} | {walkers} | {takers} | {1e6 * theirs / n:.3g} | {delay} | {times} |", flush=True)


def follow(
    device: str, kind: str, dtype: type, tolerance: float | None, n: int = 24, walkers: int = 64
) -> tuple[int, int, float]:
    """The ratios judged, those that miss the default tolerance, and the worst error over it, in 40 sweeps.

    The judge is a fresh inverse in double, wherever that is itself good to a hundredth of the tolerance.
    """
    xp, to_host, _ = arrays_on(device)
    rng, allowed = np.random.default_rng(1), 1e-3 if dtype is np.float32 else 1e-8
    scales = 10 ** rng.uniform(-2, 2, (walkers, n)) if kind == "scaled" else np.ones((walkers, n))
    a = (random_skew(rng, walkers, n) * scales[:, None] * scales[..., None]).astype(dtype).astype(np.float64)
    state, errors = fermidet.Pfaffian(xp.asarray(a, dtype), tolerance=tolerance), []
    for step in range(40 * n):
        row, noise = step % n, rng.standard_normal((walkers, n)) * scales * scales[:, step % n, None]
        values = 0.9 * a[:, row] + 0.6 * noise
        if kind == "nodes" and step % 7 == 0:
            values = a[:, row - 1] + 10 ** rng.uniform(-12, 0, (walkers, 1)) * noise
        values = values.astype(dtype).astype(np.float64) * (np.arange(n) != row)
        inverse = fermidet.skew_invert(a, check=False).inverse
        exact, ratio = (inverse[:, :, row] * values).sum(1), to_host(state.propose(row, xp.asarray(values, dtype)))
        unit = np.maximum(np.maximum(1, abs(exact)), abs(values).max(1) / abs(a[:, row]).max(1))
        judged = (abs(a * inverse).sum((1, 2)) * 2.0**-53 < allowed / 100) & (to_host(state.slogpf().sign) != 0)
        errors.append((abs(ratio - exact) / unit / allowed)[judged])
        wanted = np.full(walkers, True) if kind in ("unweighted", "nodes") else ratio**2 > rng.random(walkers)
        store(a, row, values, to_host(state.accept(xp.asarray(wanted))))
    found = np.nan_to_num(np.concatenate(errors), nan=np.inf)
    return len(found), int((found > 1).sum()), float(found.max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["race", "guard"])
    parser.add_argument("--device", choices=list(SHAPES), default="cpu")
    parser.add_argument("--shape", nargs="+", help="NxWALKERS")
    options = parser.parse_args()
    device = options.device
    if options.what == "race":
        os.environ.update(JAX_PLATFORMS=device, XLA_PYTHON_CLIENT_PREALLOCATE="false")
        print("Times are microseconds for a move of all walkers, with lrux's over ours in brackets.")
        print(
            "| n | walkers | takers | lrux | its delay | move by move |",
            "sweep |" if device == "cpu" else "graph | sweep |",
        )
        for shape in options.shape or SHAPES[device]:
            race(device, *map(int, shape.split("x")))
        return
    print("| moves | type | ratios | misses | worst, over the tolerance | misses with no guard |")
    for dtype in (np.float64, np.float32):
        for kind in ("Metropolis", "scaled", "unweighted", "nodes"):
            count, misses, worst = follow(device, kind, dtype, None)
            unguarded = follow(device, kind, dtype, math.inf)[1]
            print(f"| {kind} | {dtype.__name__} | {count} | {misses} | {worst:.2g} | {unguarded} |")


if __name__ == "__main__":
    main()
