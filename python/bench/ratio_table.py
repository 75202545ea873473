"""`Slater.ratio_table` against `inverse()` and one NumPy product, on the CPU. Run it with OMP_NUM_THREADS=1.

Each figure is NumPy's time over ours. Neither side allocates, and both must give the same table.
"""

import time
from collections.abc import Callable

import fermidet
import numpy as np

SHAPES = [(8, 16, 1024), (18, 36, 256), (32, 64, 256), (61, 128, 64), (128, 12, 64), (128, 256, 16), (512, 1024, 1)]


def best_times(*calls: Callable[[], object]) -> list[float]:
    """The entrants take turns."""
    best = [np.inf] * len(calls)
    for _ in range(9):
        for k, call in enumerate(calls):
            start = time.perf_counter()
            call()
            best[k] = min(best[k], time.perf_counter() - start)
    return best


def race(dtype: type, n: int, m: int, walkers: int, shared: bool) -> float:
    rng = np.random.default_rng(n)

    def draw(*shape: int) -> np.ndarray:
        values = rng.normal(size=shape) + 1j * rng.normal(size=shape)
        return (values if np.issubdtype(dtype, np.complexfloating) else values.real).astype(dtype)

    slater = fermidet.Slater(draw(walkers, n, n) + (3 * n**0.5 * np.eye(n)).astype(dtype))
    values = draw(m, n) if shared else draw(walkers, m, n)
    dual, ours, theirs = (np.empty((walkers, n, columns), dtype) for columns in (n, m, m))

    def peer() -> None:
        slater.inverse(transpose=True, out=dual)
        if shared:
            np.matmul(dual.reshape(-1, n), values.T, out=theirs.reshape(-1, m))
        else:
            np.matmul(dual, values.swapaxes(1, 2), out=theirs)

    own_time, peer_time = best_times(lambda: slater.ratio_table(values, out=ours), peer)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=30 * n * np.finfo(dtype).eps * abs(theirs).max())
    return peer_time / own_time


def main() -> None:
    print(fermidet.describe_device(), "; NumPy ", np.__version__, sep="")
    print("| n, m, walkers |", " | ".join(", ".join(map(str, shape)) for shape in SHAPES), "|")
    for dtype in np.float64, np.float32, np.complex128, np.complex64:
        for shared in True, False:
            ratios = " | ".join(f"{race(dtype, *shape, shared):.2f}" for shape in SHAPES)
            print(f"| {dtype.__name__}, {'one table' if shared else 'a table each'} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
