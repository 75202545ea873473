"""Races `fermidet.jax.slogdet` against fermix's and JAX's own, alone and with its gradient, under `jit`.

With `--function slogpf` it races the Pfaffians, of which JAX has none.

fermix needs an NVIDIA card, and compiles for up to a minute for each shape and type. So each case has a process of its
own. They all compile at once, and then race one at a time. The file of results is for bench/report.py.
"""

from __future__ import annotations

import argparse
import datetime
import functools
import importlib.metadata
import json
import multiprocessing
import operator
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NamedTuple

import fermidet
import fermidet.jax
import fermix
import jax
import numpy as np

SHAPES = ["4x262144", "16x65536", "32x16384", "64x4096", "128x2048", "256x512", "1024x32"]
LIBRARIES = {"fermidet": fermidet.jax, "fermix": fermix, "JAX": jax.numpy.linalg}
RESIDUAL_LIMIT = 30
ROUNDS = 5
# A turn queues calls for this long before it waits, so that dispatch and the wait are held against nobody.
TURN_SECONDS = 0.01
MOST_CALLS = 16


class Case(NamedTuple):
    operation: str
    dtype: str
    n: int
    batch: int

    @property
    def function(self) -> str:
        return self.operation.split()[0]


class Judge:
    """Normal matrices, and LAPACK's results for them in double. A Pfaffian's sign comes from our CPU back end."""

    def __init__(self, case: Case) -> None:
        self.a = np.random.default_rng(case.n).standard_normal((case.batch, case.n, case.n), case.dtype)
        skew = case.function == "slogpf"
        if skew:
            self.a = self.a - self.a.swapaxes(1, 2)
        wide = self.a.astype(np.float64)
        self.sign, self.logabsdet = np.linalg.slogdet(wide)
        self.gradient = np.linalg.inv(wide.swapaxes(1, 2))
        self.gradient_norm = np.linalg.norm(self.gradient, axis=(1, 2))
        self.epsilon = float(np.finfo(case.dtype).eps)
        self.sensitivity = self.epsilon * np.linalg.norm(wide, axis=(1, 2)) * self.gradient_norm
        if skew:
            self.sign, self.logabsdet = fermidet.slogpf(wide).sign, self.logabsdet / 2
            self.gradient, self.gradient_norm = self.gradient / 2, self.gradient_norm / 2

    def residual(self, sign: Any, logabsdet: Any, gradient: Any = None) -> float:
        """The worst error over that which a matrix's condition explains. One that leaves no digit is not judged."""
        errors = abs(np.asarray(sign) - self.sign) + abs(np.asarray(logabsdet) - self.logabsdet)
        errors /= self.sensitivity + self.epsilon * abs(self.logabsdet)
        if gradient is not None:
            distance = np.linalg.norm(np.asarray(gradient) - self.gradient, axis=(1, 2))
            errors = np.maximum(errors, distance / (self.gradient_norm * self.sensitivity))
        return float(errors[self.sensitivity < 0.5].max())


@dataclass
class Entrant:
    name: str
    run: Callable[[], Any]
    residual: float
    seconds: float = np.inf

    def take_turn(self) -> None:
        calls = int(np.clip(TURN_SECONDS / self.seconds, 1, MOST_CALLS))
        start = time.perf_counter()
        for _ in range(calls):
            results = self.run()
        jax.block_until_ready(results)
        self.seconds = min(self.seconds, (time.perf_counter() - start) / calls)

    def record(self) -> dict[str, Any]:
        record: dict[str, Any] = {"name": self.name, "variant": "", "peer": self.name != "fermidet", "runs": ROUNDS}
        if self.residual < RESIDUAL_LIMIT:
            record.update(seconds=float(f"{self.seconds:.5g}"), residual=float(f"{self.residual:.3g}"))
        return record


def with_gradient(slogdet: Callable[[Any], Any], a: Any) -> tuple[Any, ...]:
    def total(x: Any) -> tuple[Any, Any]:
        sign, logabsdet = slogdet(x)
        return logabsdet.sum(), (sign, logabsdet)

    gradient, values = jax.grad(total, has_aux=True)(a)
    return *values, gradient


OPERATIONS: dict[str, Callable[..., Any]] = {"": operator.call, " with its gradient": with_gradient}


def prepare(case: Case) -> list[Entrant]:
    """Compiles each entrant, runs it once, and checks its results."""
    judge = Judge(case)
    operation = OPERATIONS[case.operation.removeprefix(case.function)]
    functions = {name: getattr(library, case.function, None) for name, library in LIBRARIES.items()}
    programs = {name: jax.jit(functools.partial(operation, f)) for name, f in functions.items() if f}
    a = jax.device_put(judge.a)
    runs = {name: functools.partial(program, a) for name, program in programs.items()}
    return [Entrant(name, run, judge.residual(*run())) for name, run in runs.items()]


def race(case: Case, channel: Connection) -> None:
    """Sends the device's name when it is ready, waits for its turn, and sends its record."""
    jax.config.update("jax_enable_x64", case.dtype == "float64")
    entrants = prepare(case)
    channel.send(jax.devices()[0].device_kind)
    channel.recv()
    for entrant in entrants * ROUNDS:
        entrant.take_turn()
    cells = (f"{one.name} {1e3 * one.seconds:.4g} ms (residual {one.residual:.2g})" for one in entrants)
    print(f"{case.operation}, {case.dtype}, {case.n}x{case.batch}:", ", ".join(cells), flush=True)
    record = {"suite": "fermix", "operation": case.operation, "type": case.dtype, "n": case.n, "batch": case.batch}
    channel.send(record | {"entrants": [entrant.record() for entrant in entrants]})


def in_turns(cases: list[Case], gate: Path | None, patience: float) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields the device's name and the record of each case. A process that fails has said why, and is left out."""
    context, workers = multiprocessing.get_context("spawn"), {}
    for case in cases:
        channel, far_end = context.Pipe()
        workers[channel] = context.Process(target=race, args=(case, far_end), daemon=True)
        workers[channel].start()
        far_end.close()
    deadline = time.monotonic() + patience
    for channel in workers:
        channel.poll(max(0, deadline - time.monotonic()))
    while gate and not gate.exists():
        time.sleep(0.1)
    while workers:
        ready = wait(list(workers))
        channel = next(channel for channel in workers if channel in ready)
        try:
            hardware = channel.recv()
            channel.send("race")
            yield hardware, channel.recv()
        except (EOFError, ConnectionError):
            print("FAILED: the process of a case has ended", flush=True)
        worker = workers.pop(channel)
        worker.kill()  # it would take seconds to leave the device, within the next case's turn
        worker.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--function", default="slogdet", choices=["slogdet", "slogpf"])
    parser.add_argument("--shape", nargs="+", default=SHAPES, help="NxBATCH")
    parser.add_argument("--type", nargs="+", default=["float32", "float64"], choices=["float32", "float64"])
    parser.add_argument(
        "--patience", type=float, default=600, help="seconds until races start, whatever still compiles"
    )
    parser.add_argument("--wait-for", type=Path, help="compile, but time nothing until this file exists")
    parser.add_argument("--json", type=Path, required=True, help="the file of results")
    options = parser.parse_args()
    os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", OPENBLAS_NUM_THREADS="1")
    shapes = [[int(number) for number in shape.split("x")] for shape in options.shape]
    names = [options.function + operation for operation in OPERATIONS]
    cases = [Case(name, dtype, *shape) for name in names for dtype in options.type for shape in shapes]
    run: dict[str, Any] = {
        "device": "cuda:0",
        "date": datetime.date.today().isoformat(),
        "command": f"python python/bench/fermix_race.py --function {options.function}",
        "versions": {
            "fermidet": fermidet.__version__,
            "fermix": importlib.metadata.version("fermix"),
            "JAX": jax.__version__,
        },
    }
    results: list[dict[str, Any]] = []
    failures = len(cases)
    for hardware, record in in_turns(cases, options.wait_for, options.patience):
        results = sorted([*results, record], key=operator.itemgetter("type", "operation", "n"))
        failures += sum("seconds" not in entrant for entrant in record["entrants"]) - 1
        options.json.write_text(json.dumps(run | {"hardware": hardware, "results": results, "failures": failures}))
    if failures:
        raise SystemExit(f"{failures} failures")


if __name__ == "__main__":
    main()
