"""Descriptions of a sum of determinants, from the forms in which users hold one. All of it is on the host."""

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fermidet._kinds import HOST, Array, kind_of


class Sum(NamedTuple):
    occupations: tuple[NDArray[np.int64], ...]
    terms: NDArray[np.int64]
    coefficients: NDArray[Any]


def for_each_species(argument: object, name: str) -> list[Array]:
    if not hasattr(argument, "__len__") or not hasattr(argument, "__iter__"):
        raise TypeError(f"`{name}` is a {type(argument).__name__}, and must be a list with an array for each species")
    if len(argument) == 0:
        raise ValueError(f"`{name}` is empty, and must have an array for each species")
    return list(argument)


def _on_host(argument: Array, name: str) -> NDArray[Any]:
    kind = kind_of(argument, name)
    if kind.device != "cpu":
        argument = kind.resolve(argument, name)
        argument = (
            argument.cpu() if kind.framework == "torch" else argument.get() if kind.framework == "cupy" else argument
        )
        argument = np.asarray(argument)
    array: NDArray[Any] = HOST.take(argument, name)
    return array


def _lists(argument: Array, name: str, axes: str) -> NDArray[np.int64]:
    array = _on_host(argument, name)
    if array.ndim != 2 or len(array) == 0:
        raise ValueError(f"`{name}` has shape {array.shape}, and must be ({axes}), with at least one row")
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError(f"`{name}` has type {array.dtype}, and must be of an integer type")
    return np.array(array, np.int64, order="C")


def _occupations(argument: object, rows: str) -> tuple[NDArray[np.int64], ...]:
    arrays = for_each_species(argument, "occupations")
    return tuple(_lists(array, f"occupations[{s}]", f"{rows}, particles") for s, array in enumerate(arrays))


def read_sum(occupations: Sequence[Array], terms: Array, coefficients: Array) -> Sum:
    """Copies of the arguments, whose shapes fit. The C library checks the entries."""
    lists = _occupations(occupations, "determinants")
    chosen, numbers = _lists(terms, "terms", "terms, species"), _on_host(coefficients, "coefficients")
    if chosen.shape[1] != len(lists):
        raise ValueError(f"`terms` has shape {chosen.shape}, and must have a column for each of {len(lists)} species")
    if numbers.shape != chosen.shape[:1]:
        raise ValueError(f"`coefficients` has shape {numbers.shape}, and must have shape {chosen.shape[:1]}")
    return Sum(lists, chosen, numbers)


def _check_orbitals(lists: NDArray[np.int64], name: str, orbitals: int) -> None:
    """Merging renumbers the determinants, so an entry at fault is named before that."""
    ordered = np.sort(lists, axis=1)
    for term, entry in np.argwhere((lists < 0) | (lists >= orbitals))[:1]:
        raise ValueError(f"`{name}[{term}, {entry}]` is {lists[term, entry]}, out of range for {orbitals} orbitals")
    for term, entry in np.argwhere(ordered[:, 1:] == ordered[:, :-1])[:1]:
        raise ValueError(f"`{name}[{term}]` has orbital {ordered[term, entry]} twice")


def _distinct_rows(lists: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    if lists.shape[1] == 0:
        return lists[:1], np.zeros(len(lists), np.intp)
    keys = lists.view(np.dtype((np.void, lists[0].nbytes)))[:, 0]  # several times faster to sort than rows
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return lists[first], inverse


def merge_determinants(occupations: Sequence[Array], coefficients: Array, orbitals: list[int]) -> Sum:
    """From a list of orbitals for each species and term."""
    lists, numbers = _occupations(occupations, "terms"), _on_host(coefficients, "coefficients")
    for s, (own, count) in enumerate(zip(lists, orbitals, strict=False)):
        if numbers.shape != own.shape[:1]:
            raise ValueError(f"`occupations[{s}]` has {len(own)} rows, but `coefficients` has shape {numbers.shape}")
        _check_orbitals(own, f"occupations[{s}]", count)
    distinct, terms = zip(*map(_distinct_rows, lists), strict=True)
    return Sum(distinct, np.stack(terms, axis=1), numbers)


def _pair(value: Any, name: str, halve: bool) -> tuple[int, int]:
    try:
        if np.ndim(value) == 0:
            whole = operator.index(value)
            value = (whole - whole // 2, whole // 2) if halve else (whole, whole)
        up, down = map(operator.index, value)
    except (TypeError, ValueError) as error:
        raise TypeError(f"`{name}` is {value!r}, and must be an integer or a pair of them") from error
    if min(up, down) < 0:
        raise ValueError(f"`{name}` is {value!r}, and must not be negative")
    return up, down


def _unrank(addresses: NDArray[np.intp], orbitals: int, electrons: int) -> NDArray[np.int64]:
    """PySCF orders strings as the binary numbers that they are. The address is the sum of comb(orbital j, j + 1)."""
    left, occupied = addresses.astype(np.int64), np.empty((len(addresses), electrons), np.int64)
    for j in reversed(range(electrons)):
        steps = np.array([math.comb(orbital, j + 1) for orbital in range(orbitals - electrons + j + 1)], np.int64)
        occupied[:, j] = np.searchsorted(steps, left, side="right") - 1
        left -= steps[occupied[:, j]]
    return occupied


def _decode(strings: NDArray[Any], orbitals: int, electrons: int) -> NDArray[np.int64]:
    """The strings of a selected CI, each an integer with a bit for each orbital."""
    bits = np.unpackbits(strings.astype("<u8").view(np.uint8).reshape(-1, 8), axis=1, bitorder="little")
    if bits[:, orbitals:].any() or (bits.sum(axis=1) != electrons).any():
        raise ValueError(f"`ci` has strings that are not of {electrons} electrons in {orbitals} orbitals")
    return np.nonzero(bits)[1].reshape(len(strings), electrons).astype(np.int64)


def read_ci(ci: Array, ncas: int, nelecas: Any, ncore: Any, cutoff: float) -> Sum:
    """From PySCF's CI vector."""
    electrons, cores, ncas = _pair(nelecas, "nelecas", True), _pair(ncore, "ncore", False), operator.index(ncas)
    strings, vector = getattr(ci, "_strs", None), _on_host(ci, "ci")
    shape = tuple(map(len, strings)) if strings is not None else tuple(math.comb(ncas, count) for count in electrons)
    if vector.shape not in (shape, (math.prod(shape),)):
        raise ValueError(
            f"`ci` has shape {vector.shape}, and must have shape {shape}, "
            f"for one root with {electrons} electrons in {ncas} orbitals"
        )
    if not cutoff >= 0:
        raise ValueError(f"`cutoff` is {cutoff}, and must be 0 or more")
    vector = vector.reshape(shape)
    for up, down in np.argwhere(~np.isfinite(vector))[:1]:
        raise ValueError(f"`ci[{up}, {down}]` is not finite")
    kept = np.nonzero(abs(vector) > cutoff)
    if len(kept[0]) == 0:
        raise ValueError(f"`cutoff` is {cutoff}, which leaves no term of `ci`")
    occupations, terms = [], []
    for spin, (count, core) in enumerate(zip(electrons, cores, strict=True)):
        used, numbers = np.unique(kept[spin], return_inverse=True)
        active = (
            _unrank(used, ncas, count) if strings is None else _decode(np.asarray(strings[spin])[used], ncas, count)
        )
        occupations.append(np.hstack([np.broadcast_to(np.arange(core), (len(used), core)), core + active]))
        terms.append(numbers)
    return Sum(tuple(occupations), np.stack(terms, axis=1), vector[kept])
