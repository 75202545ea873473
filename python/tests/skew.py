"""Skew matrices, and their Pfaffians by the definition, for any framework's arrays."""

import numpy as np
from frameworks import random


def skew_part(a):
    return (a - a.swapaxes(-1, -2)) / 2


def regular_skew(rng, shape, dtype=np.float64):
    """Well conditioned matrices that still need pivoting."""
    n = shape[-1]
    return skew_part(random(rng, shape, dtype) / (3 * max(n, 1) ** 0.5) + 2 * np.eye(n, k=n // 2)).astype(dtype)


def by_definition(a):
    """The sum over the matchings of the skew part. It is a polynomial, so all its derivatives are right."""

    def over(rows):
        if len(rows) < 2:
            return 0 * a.sum((-2, -1)) + (1 - len(rows))
        terms = (part[..., rows[0], j] * over([i for i in rows[1:] if i != j]) for j in rows[1:])
        return sum((-1) ** place * term for place, term in enumerate(terms))

    part = skew_part(a)
    return over(list(range(a.shape[-1])))


def at_nodes(rng, dtype):
    """Matrices of order 6 and rank 4: with a row of zeros, of integers, rounded, and all but so."""
    u = rng.integers(-2, 3, (6, 4)) + np.eye(6, 4) / 2
    rounded = random(rng, (6, 4), dtype)
    j = np.kron(np.eye(2), [[0, 1], [-1, 0]])
    a = np.stack([regular_skew(rng, (6, 6), dtype), u @ j @ u.T, *[rounded @ j @ rounded.T] * 2])
    a[0, 2] = a[0, :, 2] = 0
    a[3] += 1e-11 * random(rng, (6, 6), dtype)
    return a.astype(dtype)
