"""A second-quantised operator as moves on a lattice, and its local values from their ratios."""

import collections
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fermidet import _native
from fermidet.jax import lattice_ratios

Product: TypeAlias = Sequence[Sequence[int]]
"""Operators from left to right. Each is a mode, with 1 to create or 0 to annihilate."""

Move: TypeAlias = tuple[tuple[int, int], ...]


class UnservedError(Exception):
    """Its text is what cannot be served."""


class Conditional(NamedTuple):
    """Terms that count only where some modes are occupied or empty, with as many conditions each."""

    moves: Array  # (T,)
    conditions: Array  # (conditions, T): m for a mode that must be occupied, and M + m for one that must be empty
    weights: Array  # (T,)


class Terms(NamedTuple):
    moves: Array  # (K, k, 2). The first has no pair, and so a ratio of 1.
    weights: Array  # (K,), of the terms with no condition
    conditional: list[Conditional]


def _as_move(product: Product) -> tuple[Move, dict[int, int], int] | None:
    """`<x| product = sign * <x| move`, if x has certain occupations. Returns those three, or None if it is always 0."""
    before: dict[int, int] = {}
    for mode, creates in product:
        before.setdefault(mode, creates)  # the bra must have what the leftmost operator creates

    # The signs of the two sides differ by the same for every such x, so take the one with no other particles.
    after, passed = dict(before), 0
    for mode, creates in product:
        if after[mode] != creates:
            return None
        after[mode] = 1 - creates
        passed += sum(held for other, held in after.items() if other < mode)
    emptied = sorted(mode for mode in before if before[mode] > after[mode])
    filled = sorted(mode for mode in before if before[mode] < after[mode])
    if len(emptied) != len(filled):
        return None  # the amplitude is zero at any other number of particles
    move = tuple((min(pair), max(pair)) for pair in zip(emptied, filled, strict=True))
    after = dict(before)
    for low, high in move:
        passed += sum(held for other, held in after.items() if low < other < high)
        after[low], after[high] = after[high], after[low]
    return tuple(sorted(move)), before, (-1) ** passed


def compile_terms(products: Iterable[tuple[Product, Any]], modes: int, dtype: Any) -> Terms:
    """The terms of a sum of products, each with its weight."""
    numbers: dict[Move, int] = {(): 0}
    sums: dict[tuple[int, tuple[int, ...]], Any] = collections.defaultdict(int)
    for product, weight in products:
        found = _as_move(product) if weight != 0 else None
        if found is None:
            continue
        move, needed, sign = found
        if len(move) > _native.MAX_PAIRS:
            raise UnservedError(f"an operator that moves more than {_native.MAX_PAIRS} particles at once")
        number = numbers.setdefault(move, len(numbers))
        moved = {mode for pair in move for mode in pair}
        watched = [mode if held else modes + mode for mode, held in needed.items() if mode not in moved]
        # A pair's direction is x or 1 - x at its lower mode. Multiplied out, a real hop and its reverse need neither.
        directions = [[((low,), 1)] if needed[low] else [((), 1), ((low,), -1)] for low, _ in move]
        for factors in itertools.product(*directions):
            conditions = sorted([*watched, *(mode for own, _ in factors for mode in own)])
            sums[number, tuple(conditions)] += weight * sign * int(np.prod([own for _, own in factors]))

    table = np.full((len(numbers), max(1, *map(len, numbers)), 2), -1, np.int32)
    for move, number in numbers.items():
        table[number, : len(move)] = np.reshape(move, (-1, 2))
    weights = jnp.array(np.array([sums.get((number, ()), 0) for number in range(len(numbers))], dtype))
    by_length = collections.defaultdict(list)
    for (number, own), weight in sums.items():
        if own and weight != 0:
            by_length[len(own)].append((number, own, weight))
    conditional = []
    for length in sorted(by_length):
        which, all_conditions, own_weights = zip(*by_length[length], strict=True)
        arrays = np.array(which, np.int32), np.array(all_conditions, np.int32).T, np.array(own_weights, dtype)
        conditional.append(Conditional(*map(jnp.array, arrays)))
    return Terms(jnp.array(table), weights, conditional)


def local_values(terms: Terms, x: Array, parameters: dict[str, Any], particles: int | None) -> Array:
    """`<x| operator |psi> / <x|psi>` for the configurations (W, M)."""
    ratios = jnp.ones((len(x), 1), np.float32)
    if len(terms.moves) > 1:
        ratios = lattice_ratios(x, terms.moves, particles=particles, **parameters)
    total = jnp.sum(ratios * terms.weights, axis=-1)
    holds = jnp.concatenate([x != 0, x == 0], axis=-1)
    for moves, conditions, weights in terms.conditional:
        counts = holds[:, conditions[0]]
        for further in conditions[1:]:
            counts &= holds[:, further]
        total += jnp.sum(jnp.where(counts, ratios[:, moves] * weights, 0), axis=-1)
    return total.astype(jnp.result_type(total, *jax.tree.leaves(parameters), np.complex64))
