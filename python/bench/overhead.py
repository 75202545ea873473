"""Microseconds of CPU time for a whole call on one 2 x 2 NumPy matrix: an upper bound on what Python adds to C."""

import time
import timeit

import fermidet
import numpy as np

CALLS = [
    "fermidet.slogdet(a)",
    "fermidet.invert(a)",
    "fermidet.invert(single)",
    "slater.propose(0, values)",
    "slater.propose(0, values, out=ratio)",
    "slater.propose(0, values); slater.accept(mask)",
    "slater.update(0, values, mask)",
    "slater.ratios(0, values)",
    "np.linalg.slogdet(a)",
    "np.linalg.inv(a)",
]

a = np.array([[[2.0, 1.0], [1.0, 3.0]]])
single, values, ratio, mask = a.astype(np.float32), a[:, 0], np.empty(1), np.ones(1, bool)
slater = fermidet.Slater(a)

print(fermidet.describe_device())
for call in CALLS:
    best = min(timeit.repeat(call, timer=time.process_time, number=2000, repeat=15, globals=globals()))
    print(f"{best / 2000 * 1e6:6.2f}  {call}")
