"""Pfaffians and inverses of batches of skew matrices, which lie along the last two axes."""

from typing import Literal, NamedTuple, TypeAlias

from fermidet import _native
from fermidet._kinds import Array, kind_of
from fermidet._matrix import Precision, outputs

Triangle: TypeAlias = Literal["upper", "lower", "U", "L"]

SKEW_PART: int = _native.SKEW_PART
_TRIANGLES: dict[str, int] = {"upper": _native.UPPER, "u": _native.UPPER, "lower": _native.LOWER, "l": _native.LOWER}


class SlogpfResult(NamedTuple):
    """A Pfaffian is `sign * exp(logabspf)`."""

    sign: Array
    logabspf: Array


class SkewInvertResult(NamedTuple):
    """`info` is as in `InvertResult`, with two rows to a step, or `INFO_NOT_SKEW`."""

    inverse: Array
    sign: Array
    logabspf: Array
    info: Array


SlogpfResult.__module__ = SkewInvertResult.__module__ = "fermidet"


def reading_of(triangle: Triangle | None) -> int:
    if triangle is None:
        return 0
    if not isinstance(triangle, str) or triangle.lower() not in _TRIANGLES:
        raise ValueError(f"`triangle` is {triangle!r}, and must be 'upper', 'lower' or None")
    return _TRIANGLES[triangle.lower()]


def slogpf(
    a: Array,
    triangle: Triangle | None = None,
    check: bool = True,
    *,
    precision: Precision | None = None,
    out: tuple[Array, Array] | None = None,
) -> SlogpfResult:
    """The sign and the logarithm of the modulus of each Pfaffian.

    A singular matrix, or one of odd order, has 0 and -inf. One that is not finite has NaN for both.

    Args:
        a: (..., n, n), with `a[i, j] == -a[j, i]` to within rounding. Nothing is conjugated.
        triangle: "upper" or "lower" takes the entries on that side of the diagonal, and ignores the others.
        check: raise for the first matrix that is not skew. If False, it gets NaN, and nothing waits for the device.
        precision: "double" eliminates single-precision matrices in double.
        out: contiguous arrays for the sign and the logarithm.

    Raises:
        SingularMatrixError: a matrix is not skew. The error's `info` is `INFO_NOT_SKEW`.
    """
    targets = (None, None) if out is None else outputs(out, 2)
    results = _native.slogpf(kind_of(a, "a").place, a, reading_of(triangle), precision, bool(check), *targets)
    return tuple.__new__(SlogpfResult, results)


def pf(a: Array, triangle: Triangle | None = None, check: bool = True, *, precision: Precision | None = None) -> Array:
    """The Pfaffian of each matrix. The arguments are those of `slogpf`, which neither overflows nor underflows."""
    return _native.pf(kind_of(a, "a").place, a, reading_of(triangle), precision, bool(check))


def skew_invert(
    a: Array,
    triangle: Triangle | None = None,
    check: bool = True,
    *,
    transpose: bool = False,
    precision: Precision | None = None,
    out: Array | tuple[Array, Array, Array, Array] | None = None,
) -> SkewInvertResult:
    """The inverse, sign, logabspf and info of each skew matrix, from one elimination. The inverse is exactly skew.

    `a` and `triangle` are as in `slogpf`, and the other arguments as in `invert`.

    Raises:
        SingularMatrixError: a matrix is not skew, not finite, or singular, exactly or to working precision.
    """
    targets = outputs(out, 4) if isinstance(out, tuple) else (out, None, None, None)
    place = kind_of(a, "a").place
    results = _native.skew_invert(place, a, reading_of(triangle), bool(transpose), precision, bool(check), targets)
    return tuple.__new__(SkewInvertResult, results)
