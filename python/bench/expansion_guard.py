"""How often a sum of determinants misses its tolerance in double precision, with the guard and without.

Every move is accepted. In a hard chain, every other one goes from 1 to 1e-17 of a node of the reference, or takes a
particle to where the reference's orbitals are that small. Ratios are compared with direct sums in long double. One
misses if its error is past the tolerance, and past 8 times that of a direct sum in double.

Then particles are strewn over a chain of Gaussian orbitals, and ratios are compared with a Slater state's for each
determinant.
"""

import argparse
import math
from typing import Any

import fermidet
import numpy as np
from numpy.typing import NDArray

SUMS = [(3, 6, 10, 1), (4, 8, 20, 2), (5, 10, 30, 3), (6, 12, 30, 4), (8, 16, 20, 6), (10, 20, 6, 10)]  # n, M, U, level
TOLERANCE = 1e-8


def draw_occupations(rng: np.random.Generator, n: int, orbitals: int, count: int, level: int) -> NDArray[Any]:
    occupations = np.tile(np.arange(n), (count, 1))
    for u in range(1, count):
        k = 1 + u % level if u > 1 else level
        occupations[u, rng.permutation(n)[:k]] = n + rng.permutation(orbitals - n)[:k]
    return occupations


def draw_move(rng: np.random.Generator, a: NDArray[Any], row: int, hard: bool) -> NDArray[Any]:
    walkers, n, orbitals = a.shape
    values = rng.standard_normal((walkers, orbitals))
    if hard:
        others = rng.standard_normal((walkers, 1, n - 1)) @ np.delete(a[:, :, :n], row, axis=1) / math.sqrt(n)
        values[:, :n] *= 10 ** -(17 * rng.random((walkers, 1)) ** 2)
        values[:, :n] += others[:, 0] * (rng.random((walkers, 1)) < 0.7)
    return values


def determinants(matrices: NDArray[Any]) -> NDArray[Any]:
    """By elimination with partial pivoting, in long double."""
    a = matrices.reshape(-1, *matrices.shape[-2:]).astype(np.longdouble)
    every, product = np.arange(len(a)), np.ones(len(a), np.longdouble)
    while a.shape[1]:
        chosen = abs(a[:, :, 0]).argmax(axis=1)
        row = a[every, chosen]
        a[every, chosen] = a[:, 0]
        product *= np.where(chosen > 0, -row[:, 0], row[:, 0])
        a = a[:, 1:, 1:] - a[:, 1:, :1] * (row[:, None, 1:] / np.where(row[:, :1] == 0, 1, row[:, :1])[:, None])
    return product.reshape(matrices.shape[:-2])


def direct_sums(a: NDArray[Any], occupations: NDArray[Any], coefficients: NDArray[Any]) -> NDArray[Any]:
    """In long double, and in double."""
    matrices = a[:, :, occupations].swapaxes(1, 2)
    return np.stack([determinants(matrices) @ coefficients, np.linalg.det(matrices) @ coefficients])


def chain(shape: tuple[int, ...], hard: bool, tolerance: float, walkers: int, moves: int) -> NDArray[Any]:
    """For each move: its ratio's error over what is allowed, psi over the lengths of its rows, and the inversions."""
    rng, (n, orbitals, count, _) = np.random.default_rng(1), shape
    occupations, coefficients = draw_occupations(rng, *shape), rng.standard_normal(count)
    coefficients[0] = 2 * math.sqrt(count)
    a = rng.standard_normal((walkers, n, orbitals))
    e = fermidet.Expansion([a], [occupations], np.arange(count)[:, None], coefficients, tolerance=tolerance)
    sums, found = direct_sums(a, occupations, coefficients), []
    for step in range(moves):
        row, lengths, before = int(rng.integers(n)), abs(a).max(axis=2), e.inversions
        a[:, row] = values = draw_move(rng, a, row, hard and step % 2 == 0)
        ratios, size = e.update(0, row, values, force=True), abs(sums[0]) / lengths.prod(axis=1)
        former, sums = sums, direct_sums(a, occupations, coefficients)
        exact, fresh = sums / former
        scale = np.maximum(np.maximum(1, abs(exact)), abs(values).max(axis=1) / lengths[:, row])
        error = abs(ratios - exact) / np.maximum(TOLERANCE * scale, 8 * abs(fresh - exact))
        found.append([np.nan_to_num(error, nan=np.inf), size, e.inversions - before])
    return np.concatenate(found, axis=1)


def strewn(n: int, walkers: int) -> NDArray[Any]:
    """Each walker's largest error in the ratios of short moves, with four determinants of consecutive orbitals."""
    rng, occupations = np.random.default_rng(1), np.arange(n) + np.arange(4)[:, None]
    places = rng.uniform(1.5, n + 0.5, (walkers, n, 1))
    a, moved = (np.exp(-((x - np.arange(n + 3)) ** 2) / 2) for x in (places, rng.normal(places, 0.3)))
    states = [fermidet.Slater(a[:, :, own]) for own in occupations]
    signs, logarithms = np.array([state.slogdet() for state in states]).swapaxes(0, 1)
    terms = signs * np.exp(logarithms - logarithms.max(axis=0))
    e, errors = fermidet.Expansion([a], [occupations], np.arange(4)[:, None], np.ones(4)), []
    for row in range(n):
        each = [state.ratios(row, moved[:, row, own]) for state, own in zip(states, occupations, strict=True)]
        expected = (terms * each).sum(axis=0) / terms.sum(axis=0)
        errors.append(abs(e.ratios(0, row, moved[:, row]) - expected) / np.maximum(1, abs(expected)))
    return np.asarray(np.max(errors, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--walkers", type=int, default=100)
    parser.add_argument("--moves", type=int, default=200)
    options = parser.parse_args()
    for hard, tolerance in ((False, TOLERANCE), (True, TOLERANCE), (True, math.inf)):
        runs = [chain(shape, hard, tolerance, options.walkers, options.moves) for shape in SUMS]
        errors, sizes, inversions = np.concatenate(runs, axis=1)
        print(
            f"{'hard' if hard else 'plain'} chains, tolerance {tolerance}: {(errors > 1).sum()} of {len(errors)} miss, "
            f"where psi is at most {sizes[errors > 1].max(initial=0):.0e}; {inversions.mean():.1%} of the moves invert"
        )
    errors = strewn(64, 1000)
    print(f"strewn: {(errors > TOLERANCE).sum()} of {len(errors)} walkers differ, by at most {errors.max():.0e}")


if __name__ == "__main__":
    main()
