"""The functions on batches of matrices, which lie along the last two axes."""

from typing import Literal, NamedTuple, TypeAlias

from fermidet import _native
from fermidet._errors import wants_double
from fermidet._kinds import Array, Kind, kind_of

Precision: TypeAlias = Literal["single", "double"]
Operation: TypeAlias = Literal["N", "T", "C", "n", "t", "c", 0, 1, 2]

_LETTERS: dict[object, str] = {name: letter for i, letter in enumerate("NTC") for name in (letter, letter.lower(), i)}


class SlogdetResult(NamedTuple):
    """A determinant is `sign * exp(logabsdet)`."""

    sign: Array
    logabsdet: Array


class InvertResult(NamedTuple):
    """`info` is 0, the 1-based step of an exactly zero pivot, or `INFO_NOT_FINITE`."""

    inverse: Array
    sign: Array
    logabsdet: Array
    info: Array


SlogdetResult.__module__ = InvertResult.__module__ = "fermidet"


def _letter(name: str, operation: Operation) -> str:
    if operation not in _LETTERS:
        raise ValueError(f"`{name}` is {operation!r}, and must be 'N', 'T' or 'C'")
    return _LETTERS[operation]


def outputs(out: object, count: int) -> tuple[Array, ...]:
    if not isinstance(out, tuple) or len(out) != count:
        raise TypeError(f"`out` must be a tuple of {count} arrays, any of which may be None")
    return out


def slogdet(a: Array, precision: Precision | None = None, *, out: tuple[Array, Array] | None = None) -> SlogdetResult:
    """The sign and the logarithm of the modulus of each determinant, as `numpy.linalg.slogdet` gives them.

    A singular matrix has 0 and -inf, and one that is not finite has NaN for both.

    Args:
        a: (..., n, n).
        precision: "double" factors single-precision matrices in double.
        out: contiguous arrays for the sign and the logarithm.
    """
    sign, logabsdet = (None, None) if out is None else outputs(out, 2)
    return tuple.__new__(SlogdetResult, _native.slogdet(kind_of(a, "a").place, a, precision, sign, logabsdet))


def invert(
    a: Array,
    transpose: bool = False,
    precision: Precision | None = None,
    check: bool = True,
    *,
    out: Array | tuple[Array, Array, Array, Array] | None = None,
) -> InvertResult:
    """The inverse, sign, logabsdet and info of each matrix, from one elimination.

    Args:
        a: (..., n, n).
        transpose: return the inverse transposed, but not conjugated.
        precision: "double" inverts single-precision matrices in double, and rounds the result back.
        check: raise for the first bad matrix. If False, its inverse is NaN, and nothing waits for the device.
        out: an array for the inverse, which may be `a` itself, or a tuple of arrays for all four results.

    Raises:
        SingularMatrixError: a matrix is exactly singular or not finite.
    """
    targets = outputs(out, 4) if isinstance(out, tuple) else (out, None, None, None)
    results = _native.invert(kind_of(a, "a").place, a, bool(transpose), precision, bool(check), targets)
    return tuple.__new__(InvertResult, results)


def lu_factor(a: Array) -> tuple[Array, Array, Array]:
    """The factors, pivots and info of each m x n matrix, as `scipy.linalg.lu_factor` gives them.

    Step k swapped rows k and `pivots[..., k]`, counted from 0. A zero pivot sets `info` to its 1-based step, and the
    factorisation still completes.
    """
    lu, pivots, info = _native.lu_factor(kind_of(a, "a").place, a)
    return lu, pivots - 1, info


def _from_one(kind: Kind, pivots: Array) -> Array:
    if type(pivots) is not kind.plain_type:
        pivots = kind.take(pivots, "pivots")
    if pivots.dtype != kind.dtype("int32"):
        if "int" not in str(pivots.dtype) and 0 not in pivots.shape:
            raise TypeError(f"`pivots` has type {pivots.dtype}, and must be of an integer type")
        # Clipped, so that a pivot out of range cannot wrap into range.
        pivots = kind.compact(pivots, kind.dtype("int64")).clip(-1, _native.MAX_ORDER)
    return pivots + 1


def lu_solve(lu: Array, pivots: Array, b: Array, trans: Operation = "N", *, check: bool = False) -> Array:
    """Solves `a @ x = b`, given `lu_factor(a)`.

    Args:
        lu: (..., n, n).
        pivots: (..., n).
        b: (..., n, m), or (..., n) for one vector a matrix.
        trans: "T" solves with the transpose of `a`, and "C" with its conjugate transpose.
        check: raise `SingularMatrixError` for bad factors or pivots, which otherwise give NaN.
    """
    kind = kind_of(lu, "lu")
    return _native.lu_solve(kind.place, lu, _from_one(kind, pivots), b, _letter("trans", trans), bool(check))


def lu_invert(lu: Array, pivots: Array, *, check: bool = False, out: Array | None = None) -> Array:
    """The inverse of `a`, given `lu_factor(a)`. `check` is as in `lu_solve`, and `out` may be `lu` itself."""
    kind = kind_of(lu, "lu")
    return _native.lu_invert(kind.place, lu, _from_one(kind, pivots), bool(check), out)


def lu_logdet(lu: Array, pivots: Array) -> Array:
    """The complex logarithm of the determinant of `a`, given `lu_factor(a)`.

    It is the sum of the logarithms of the diagonal, each entry negated where its row was swapped. The phase is not
    wrapped.
    """
    kind = kind_of(lu, "lu")
    return _native.lu_logdet(kind.place, lu, _from_one(kind, pivots))


def geam(
    a: Array,
    b: Array | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 1,
    trans_a: Operation = "N",
    trans_b: Operation = "N",
    out: Array | None = None,
) -> Array:
    """`alpha * a + beta * b`, each term as it is ("N"), transposed ("T") or conjugate transposed ("C").

    A term whose factor is 0 is not read. `out` may be an operand that is not transposed.
    """
    letters = _letter("trans_a", trans_a), _letter("trans_b", trans_b)
    return _native.geam(kind_of(a, "a").place, a, b, complex(alpha), complex(beta), *letters, out)


def convert(a: Array, precision: Precision, trans: Operation = "N", *, out: Array | None = None) -> Array:
    """A copy of the matrices in single or double precision, transposed on the way if `trans` says so."""
    return _native.convert(kind_of(a, "a").place, a, not wants_double(precision), _letter("trans", trans), out)
