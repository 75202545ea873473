"""Convert the data files to plain runs of little-endian doubles, which tests/suite/chains.c reads.

usage: convert_data.py SOURCE_FOLDER TARGET_FOLDER
"""

import sys
from pathlib import Path

import h5py
import numpy as np


def benzene_arrays(path):
    data = np.load(path)
    yield data["thresholds"].shape
    yield data["matrices"]
    for sweep in zip(data["proposals"], data["thresholds"], data["accepted"], strict=True):
        yield from sweep
    yield data["sign"]
    yield data["logabsdet"]


def trex_arrays(path):
    with h5py.File(path) as cycles:
        yield len(cycles)
        for cycle in cycles.values():
            yield cycle["updates"].shape[::-1]
            for name in ("col_update_index", "slater_matrix", "updates"):
                yield cycle[name][()]


def write(path, arrays):
    path.write_bytes(b"".join(np.asarray(array, "<f8").tobytes() for array in arrays))


if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    target.mkdir(parents=True, exist_ok=True)
    write(target / "trex.bin", trex_arrays(source / "trex_update_chains.hdf5"))
    write(target / "benzene.bin", benzene_arrays(source / "benzene.npz"))
