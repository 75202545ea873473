"""Times the inverse and slogdet of PyTorch, JAX and CuPy on a GPU, or of NumPy on the CPU, for fermidet_bench.

The argument is the device, and the standard input is a socket to the benchmark. This side first sends a line
"name variant version" for each peer that is installed, and "ready". Then it answers each line
"name variant operation type n batch" with "seconds residual", or with the reason for a failure.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
import math
import os
import socket
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

Array = Any
RESIDUAL_LIMIT = 30
# Short calls are queued several at a time, so that Python's dispatch and the final wait are not held against them.
SHORT_SECONDS = 5e-3
BURST_CALLS = 6


@dataclass
class Peer:
    name: str
    variant: str
    version: str
    xp: ModuleType
    uniform: Callable[[tuple[int, ...]], Array]  # doubles in [0, 1), on the device
    cast: Callable[[Array, str], Array]
    operations: dict[str, Callable[[Array], Any]]
    wait: Callable[[Any], object]
    select: Callable[[], object] = lambda: None


def astype(a: Array, dtype: str) -> Array:
    return a.astype(dtype)


def open_numpy(_ordinal: int) -> list[Peer]:
    numpy = importlib.import_module("numpy")
    operations = {"inverse": numpy.linalg.inv, "slogdet": numpy.linalg.slogdet}
    return [
        Peer("NumPy", "linalg", numpy.__version__, numpy, numpy.random.default_rng(1).random, astype, operations, id)
    ]


def open_torch(ordinal: int) -> list[Peer]:
    torch = importlib.import_module("torch")
    if not torch.cuda.is_available():
        return []
    torch.cuda.set_device(ordinal)
    torch.manual_seed(1)
    with_magma = [("PyTorch+MAGMA", "default"), ("PyTorch+MAGMA", "magma")] if torch.cuda.has_magma else []
    return [
        Peer(
            name,
            library,
            torch.__version__,
            torch,
            lambda shape: torch.rand(shape, dtype=torch.float64, device="cuda"),
            lambda a, dtype: a.to(getattr(torch, dtype)),
            {"inverse": lambda a: torch.linalg.inv_ex(a).inverse, "slogdet": torch.linalg.slogdet},
            lambda _results: torch.cuda.synchronize(),
            functools.partial(torch.backends.cuda.preferred_linalg_library, library),
        )
        for name, library in [("PyTorch", "cusolver"), *with_magma]
    ]


def open_cupy(ordinal: int) -> list[Peer]:
    cupy = importlib.import_module("cupy")
    cupy.cuda.Device(ordinal).use()
    cupy.random.seed(1)
    operations = {"inverse": cupy.linalg.inv, "slogdet": cupy.linalg.slogdet}

    def wait(_results: Any) -> None:
        cupy.cuda.runtime.deviceSynchronize()

    return [Peer("CuPy", "linalg", cupy.__version__, cupy, cupy.random.random, astype, operations, wait)]


def open_jax(ordinal: int) -> list[Peer]:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax = importlib.import_module("jax")
    if jax.default_backend() != "gpu":
        return []
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_device", jax.devices()[ordinal])
    operations = {"inverse": jax.jit(jax.numpy.linalg.inv), "slogdet": jax.jit(jax.numpy.linalg.slogdet)}

    def uniform(shape: tuple[int, ...]) -> Array:
        return jax.random.uniform(jax.random.key(1), shape, "float64")

    return [Peer("JAX", "jit", jax.__version__, jax.numpy, uniform, astype, operations, jax.block_until_ready)]


def open_peers(device: str) -> list[Peer]:
    kind, _, ordinal = device.lower().partition(":")
    openers = {"numpy": open_numpy} if kind == "cpu" else {"torch": open_torch, "cupy": open_cupy, "jax": open_jax}
    found = [opener for module, opener in openers.items() if importlib.util.find_spec(module)]
    return [peer for opener in found for peer in opener(int(ordinal or 0))]


@dataclass
class Problem:
    """Random matrices, and the checks of what is computed from them. The arrays belong to `judge`."""

    judge: Peer
    operation: str
    dtype: str
    n: int
    batch: int

    def __post_init__(self) -> None:
        is_complex = self.dtype.startswith("complex")
        parts = 2 * self.judge.uniform((1 + is_complex, self.batch, self.n, self.n)) - 1
        self.a = self.judge.cast(parts[0] + 1j * parts[1] if is_complex else parts[0], self.dtype)
        self.wide = "complex128" if is_complex else "float64"
        self.epsilon = 2.0 ** (-23 if self.dtype in ("float32", "complex64") else -52)
        self.probe = self.judge.uniform((self.batch, self.n)) + 0.5

    def product_residual(self, left: Array, right: Array) -> float:
        """That of check.c: left * right * probe against the probe, over the scale of its rounding errors."""
        value, squares = self.probe, self.probe**2
        for matrix in (right, left):
            value = (matrix * value[:, None, :]).sum(-1)
            squares = (abs(matrix) ** 2 * squares[:, None, :]).sum(-1)
        amax = self.judge.xp.amax
        errors = amax(abs(value - self.probe), -1) / amax(squares + self.probe**2, -1) ** 0.5
        return float(errors.max()) / (self.n * self.epsilon)

    @functools.cached_property
    def determinants(self) -> tuple[Array, Array, Array]:
        """From another elimination, that of the transposes in double, with the scale of the rounding errors."""
        self.judge.select()
        transposes = self.judge.cast(self.a, self.wide).swapaxes(1, 2)
        sign, logabsdet = self.judge.operations["slogdet"](transposes)
        inverses = self.judge.operations["inverse"](transposes)
        condition = ((abs(transposes) ** 2).sum((1, 2)) * (abs(inverses) ** 2).sum((1, 2))) ** 0.5
        return sign, logabsdet, self.epsilon * (condition + abs(logabsdet))

    def residual(self, result: Any) -> float:
        adopt = self.judge.xp.from_dlpack
        if self.operation == "slogdet":
            sign, logabsdet, scale = self.determinants
            return float(((abs(adopt(result[0]) - sign) + abs(adopt(result[1]) - logabsdet)) / scale).max())
        inverse = adopt(result)
        right = self.product_residual(self.a, inverse)
        return right if right < RESIDUAL_LIMIT else min(right, self.product_residual(inverse, self.a))

    def burst(self, peer: Peer, a: Array, calls: int) -> tuple[float, list[Any]]:
        start = time.perf_counter()
        results = [peer.operations[self.operation](a) for _ in range(calls)]
        peer.wait(results)
        return (time.perf_counter() - start) / calls, results

    def measure(self, peer: Peer) -> tuple[float, float]:
        """The seconds that a call takes, and the worst residual. No peer changes its input."""
        # A GPU takes a while to turn from the benchmark's process to this one, which must not fall into a peer's time.
        self.judge.wait([self.a, self.probe + 1])
        a = peer.xp.from_dlpack(self.a)
        peer.select()
        peer.wait(a)
        seconds, results = self.burst(peer, a, 1)
        if seconds < SHORT_SECONDS:
            each, more = self.burst(peer, a, BURST_CALLS)
            seconds, results = min(seconds, each), results + more
        residuals = [self.residual(result) for result in results]
        return seconds, math.nan if any(map(math.isnan, residuals)) else max(residuals)


def main() -> None:
    channel = socket.socket(fileno=sys.stdin.fileno()).makefile("rw", encoding="utf-8")
    # MAGMA prints advice, which would land inside the benchmark's tables.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    peers = {(peer.name, peer.variant): peer for peer in open_peers(sys.argv[1])}
    for peer in peers.values():
        print(peer.name, peer.variant, peer.version, file=channel)
    print("ready", file=channel, flush=True)

    @functools.lru_cache(maxsize=1)
    def problem(operation: str, dtype: str, n: str, batch: str) -> Problem:
        return Problem(next(iter(peers.values())), operation, dtype, int(n), int(batch))

    while request := channel.readline():
        name, variant, *what = request.split()
        try:
            print(*problem(*what).measure(peers[name, variant]), file=channel, flush=True)
        except Exception as error:  # noqa: BLE001 (each library has its own, and the other peers go on)
            print(f"{name} raised {error!r:.300}", file=channel, flush=True)


if __name__ == "__main__":
    main()
