"""Compiles the cuSolverDx peer, which needs a kernel for each type, order and operation. This needs no GPU."""

from __future__ import annotations

import argparse
import ctypes
import itertools
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

SCALARS = {
    "float32": ("float", 4),
    "float64": ("double", 8),
    "complex64": ("cuFloatComplex", 8),
    "complex128": ("cuDoubleComplex", 16),
}
SHARED_BYTES = 220 << 10  # of an H100's block, less room for the pivots
LARGEST_BY_THREAD = 8

# From libcusolverdx.h, libcommondx.h and nvJitLink.h.
SIZE, TYPE, PRECISION, SM, EXECUTION, BLOCK_DIM, API, FUNCTION, BATCHES_PER_BLOCK = *range(8), 14
FUNCTIONS = {"getrf": 5, "getrs": 6, "gesv": 13}
SINGLE, DOUBLE = 5, 6
SUGGESTED_BLOCK_DIM, SUGGESTED_BATCHES = 5, 6
SYMBOL_NAME, TARGET_SM = 0, 1
ANY_INPUT = 10


@dataclass(frozen=True)
class Kernel:
    scalar: str
    n: int
    sides: int  # of an inverse at a time, or 0 for factors
    by_thread: bool
    matrices: int = 0  # in a block; 0 until it is known
    threads: int = 0


def call(library: ctypes.CDLL, name: str, *arguments: object) -> None:
    status = getattr(library, name)(*(ctypes.c_longlong(x) if isinstance(x, int) else x for x in arguments))
    if status:
        raise RuntimeError(f"{name} returned {status}")


class MathDx:
    def __init__(self, path: str, architecture: int) -> None:
        self.library = ctypes.CDLL(path)
        self.architecture = architecture

    def call(self, name: str, *arguments: object) -> None:
        call(self.library, name, *arguments)

    def ask(self, name: str, *arguments: object) -> int:
        answer = ctypes.c_longlong()
        self.call(name, *arguments, ctypes.byref(answer))
        return answer.value

    def version(self) -> str:
        parts = [ctypes.c_int() for _ in range(3)]
        self.call("cusolverdxGetVersion", *map(ctypes.byref, parts))
        return ".".join(str(part.value) for part in parts)

    def describe(self, kernel: Kernel, function: str) -> int:
        operators: dict[int, list[int]] = {
            SIZE: [kernel.n, kernel.n, kernel.sides or 1],
            TYPE: [kernel.scalar.startswith("complex")],
            PRECISION: [SINGLE if kernel.scalar in ("float32", "complex64") else DOUBLE],
            SM: [10 * self.architecture],
            EXECUTION: [not kernel.by_thread],
            API: [0],
            FUNCTION: [FUNCTIONS[function]],
        }
        if kernel.matrices and not kernel.by_thread:
            operators[BATCHES_PER_BLOCK] = [kernel.matrices]
        if kernel.threads and not kernel.by_thread:
            operators[BLOCK_DIM] = [kernel.threads, 1, 1]
        handle = self.ask("cusolverdxCreateDescriptor")
        for operator, values in operators.items():
            if len(values) == 1:
                self.call("cusolverdxSetOperatorInt64", handle, operator, *values)
            else:
                self.call("cusolverdxSetOperatorInt64s", handle, operator, 3, (ctypes.c_longlong * 3)(*values))
        self.call("cusolverdxSetOptionStr", handle, SYMBOL_NAME, f"dx_{function}".encode())
        return handle

    def with_suggestions(self, kernel: Kernel, function: str) -> Kernel:
        if kernel.by_thread:
            return replace(kernel, matrices=64, threads=64)
        matrices = self.ask("cusolverdxGetTraitInt64", self.describe(kernel, function), SUGGESTED_BATCHES)
        kernel = replace(kernel, matrices=matrices)
        block = (ctypes.c_longlong * 3)()
        self.call("cusolverdxGetTraitInt64s", self.describe(kernel, function), SUGGESTED_BLOCK_DIM, 3, block)
        return replace(kernel, threads=block[0])

    def write_code(self, kernel: Kernel, function: str, folder: Path) -> None:
        """The function, and the library that it calls, as objects for link-time optimisation."""
        handle, code = self.describe(kernel, function), self.ask("commondxCreateCode")
        self.call("commondxSetCodeOptionInt64", code, TARGET_SM, 10 * self.architecture)
        self.call("cusolverdxFinalizeCode", code, handle)
        sources = {
            f"{function}.ltoir": ("commondxGetCodeLTOIR", code),
            "library.fatbin": ("cusolverdxGetUniversalFATBIN", handle),
        }
        for name, (getter, source) in sources.items():
            data = ctypes.create_string_buffer(self.ask(f"{getter}Size", source))
            self.call(getter, source, len(data), data)
            (folder / name).write_bytes(data.raw)


def link(folder: Path, architecture: int) -> bytes:
    """Optimises all the objects of a folder as one."""
    linker, handle, size = ctypes.CDLL("libnvJitLink.so"), ctypes.c_void_p(), ctypes.c_size_t()
    options = (ctypes.c_char_p * 3)(f"-arch=sm_{architecture}".encode(), b"-lto", b"-variables-used=launch_shape")
    call(linker, "nvJitLinkCreate", ctypes.byref(handle), len(options), options)
    for path in folder.iterdir():
        call(linker, "nvJitLinkAddFile", handle, ANY_INPUT, bytes(path))
    call(linker, "nvJitLinkComplete", handle)
    call(linker, "nvJitLinkGetLinkedCubinSize", handle, ctypes.byref(size))
    cubin = ctypes.create_string_buffer(size.value)
    call(linker, "nvJitLinkGetLinkedCubin", handle, cubin)
    call(linker, "nvJitLinkDestroy", ctypes.byref(handle))
    return cubin.raw


def build(mathdx: MathDx, kernel: Kernel, output: Path) -> None:
    functions = ["getrf"] if not kernel.sides else ["gesv"] if kernel.sides == kernel.n else ["gesv", "getrs"]
    kernel = mathdx.with_suggestions(kernel, functions[0])
    macros = {
        "SCALAR": SCALARS[kernel.scalar][0],
        "ORDER": kernel.n,
        "SIDES": kernel.sides,
        "BY_THREAD": int(kernel.by_thread),
        "MATRICES": kernel.matrices,
        "THREADS": kernel.threads,
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for function in functions:
            mathdx.write_code(kernel, function, folder)
        source, target = Path(__file__).with_name("kernel.cu"), mathdx.architecture
        defines = [f"-D{macro}={value}" for macro, value in macros.items()]
        subprocess.run(["nvcc", f"-arch=lto_{target}", "-dc", *defines, source, "-o", folder / "kernel.o"], check=True)
        output.write_bytes(link(folder, target))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libmathdx", help="the shared library, as in the Python package nvidia-libmathdx-cu13")
    parser.add_argument("folder", type=Path, help="takes the kernels; give it to the benchmark as FERMIDET_CUSOLVERDX")
    parser.add_argument("--architecture", type=int, default=90)
    parser.add_argument("--types", nargs="+", choices=SCALARS, default=list(SCALARS))
    parser.add_argument("--operations", nargs="+", choices=["inverse", "getrf"], default=["inverse", "getrf"])
    parser.add_argument("--orders", nargs="+", type=int, default=[8, 16, 27, 32, 48, 64, 96, 128])
    chosen = parser.parse_args()
    mathdx = MathDx(chosen.libmathdx, chosen.architecture)
    chosen.folder.mkdir(parents=True, exist_ok=True)
    (chosen.folder / "version").write_text(mathdx.version())
    for scalar, operation, n in itertools.product(chosen.types, chosen.operations, chosen.orders):
        room = SHARED_BYTES // (n * SCALARS[scalar][1]) - n  # in columns, beside the matrix
        if room <= 0:
            continue
        rounds = -(-n // room)
        sides = -(-n // rounds) if operation == "inverse" else 0
        for crew in ["block", "thread"] if n <= LARGEST_BY_THREAD else ["block"]:
            output = chosen.folder / f"{operation}-{scalar}-{n}-{crew}.cubin"
            build(mathdx, Kernel(scalar, n, sides, crew == "thread"), output)
            print(output)


if __name__ == "__main__":
    main()
