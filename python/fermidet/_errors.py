"""The exceptions, and the checks and messages that the extension module leaves to Python."""

from collections.abc import Sequence
from typing import NoReturn

import numpy as np

INFO_NOT_FINITE = -1
"""The matrix holds a NaN or an infinity, or its factors or inverse overflow."""
INFO_REFUSED = -2
"""A move was refused because its ratio was zero or not finite, or its test in a sweep met a NaN."""
INFO_BAD_INDEX = -3
"""A row index or a pivot was out of range, or a block move named a row twice."""
INFO_UNFLUSHED = -4
"""A captured graph was launched while this matrix had updates pending."""
INFO_SINGULAR = -5
"""The matrix is singular to working precision. Rounding its entries could make the determinant zero."""
INFO_NOT_SKEW = -7
"""The matrix is not skew, beyond rounding, and so has no Pfaffian."""


class SingularMatrixError(np.linalg.LinAlgError):
    """A matrix has no inverse, or no Pfaffian. `index` is its place in the batch, and `info` its code."""

    __module__ = "fermidet"
    index: tuple[int, ...] = ()
    info: int = 0


class UnavailableError(RuntimeError):
    """A back end, device, instruction set or vendor's library is not there."""

    __module__ = "fermidet"


# By the numbers of fdet_status.
BY_STATUS: dict[int, type[Exception]] = {
    1: ValueError,
    2: RuntimeError,
    3: ValueError,
    4: MemoryError,
    5: UnavailableError,
    6: RuntimeError,
    7: ValueError,
}


def refuse_matrices(name: str, shape: tuple[int, ...], square: bool) -> NoReturn:
    wanted = "be square: (..., n, n)" if square else "have at least two axes"
    raise np.linalg.LinAlgError(f"`{name}` has shape {shape}, and must {wanted}")


def refuse_bad_matrix(name: str, batch: tuple[int, ...], position: int, info: int) -> NoReturn:
    index = tuple(int(i) for i in np.unravel_index(position, batch))
    causes = {
        INFO_NOT_FINITE: "holds a NaN or an infinity, or its inverse overflows",
        INFO_NOT_SKEW: "is not skew: choose a `triangle`, or pass its skew part, (a - a.mT) / 2",
        INFO_BAD_INDEX: "has `pivots` out of range",
        INFO_SINGULAR: "is singular to working precision: rounding its entries could make the determinant zero",
    }
    cause = causes.get(info, f"is singular: the pivot of step {info} is exactly zero")
    error = SingularMatrixError(f"`{name}{list(index) if index else ''}` {cause}")
    error.index, error.info = index, info
    raise error


def refuse_index(name: str, index: int, limit: int) -> NoReturn:
    raise ValueError(f"`{name}`: {index} is out of range; there are {limit}, counted from 0")


def check_indices(name: str, indices: Sequence[int], limit: int) -> None:
    for index in indices:
        if not 0 <= index < limit:
            refuse_index(name, index, limit)


def wants_double(precision: object, may_be_single: bool = True) -> bool:
    word = precision.lower() if isinstance(precision, str) else None
    if word not in ("single", "double"):
        raise ValueError(f"`precision` is {precision!r}, and must be 'single' or 'double'")
    if word == "single" and not may_be_single:
        raise ValueError("`precision` is 'single', but the matrices are in double precision: convert them first")
    return word == "double"
