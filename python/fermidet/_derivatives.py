"""The derivatives that `fermidet.jax` and `fermidet.torch` share, written once for both frameworks' arrays.

The *dual* is the transposed inverse. Every rule is linear in its `tangent` and can be differentiated again. Each is a
Hessian, and so symmetric: on conjugated operands it is its own reverse mode.

Where a derivative does not exist, a zero tangent gives zero and any other gives NaN. So a matrix that `where` has
masked out adds nothing to a gradient, and one that counts is never passed over.

The rules for Pfaffians are those for determinants, applied to the skew parts of the matrix and the tangent, with each
trace halved. A Pfaffian's minor lacks two rows and the same two columns.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from fermidet._kinds import Array


class Minor(NamedTuple):
    """A matrix seen from its largest minor, which has an inverse even at rank n - 1.

    The matrix has the determinant `d * schur`, and the cofactors `d * (schur * dual + outer)`. Here d is the minor's
    determinant with the sign of its place, `sign * root**2`. All five have the matrix's number of axes.
    """

    sign: Array
    root: Array
    schur: Array
    dual: Array
    """The minor's, with zeros in the row and the column that it lacks."""
    outer: Array
    """The product of the two vectors that the matrix takes to zero, from the left and the right, if `schur` is 0."""
    missing: Array
    """Where no minor has an inverse. The rest is finite there, and means nothing."""


def inner(x: Array, y: Array) -> Array:
    return (x * y).sum((-2, -1))[..., None, None]


def _row_sums(x: Array) -> Array:
    return x.sum(-1)[..., None]


def _column_sums(x: Array) -> Array:
    return x.sum(-2)[..., None, :]


def times_determinant(sign: Array, root: Array, x: Array) -> Array:
    """`sign * root**2 * x`, also where the determinant is out of range and the product is not."""
    return root * (sign * root * x)


@dataclass(frozen=True)
class Rules:
    """The rules, given what a framework has to provide."""

    xp: Any
    """The module that has `where` and `exp`."""

    matmul: Callable[[Array, Array], Array]
    """The product of matrices in their own precision."""

    weigh: Callable[[Array, Array], Array]
    """The product of entries, which is zero wherever the first is, even if the second is NaN."""

    positions: Callable[[Array], Array]
    """The numbers of the rows of some matrices, 0 to n - 1."""

    factor: Callable[[Array], tuple[Array, ...]]
    """The dual, sign and logabsdet, with derivatives. The dual is NaN if singular to working precision."""

    skew: bool = False
    """Whether the rules are those of the skew part's Pfaffian."""

    def counted(self, x: Array) -> Array:
        """The part of a matrix, or of its tangent, that the function depends on."""
        return x / 2 - x.mT / 2 if self.skew else x

    def share(self, trace: Array) -> Array:
        return trace / 2 if self.skew else trace

    def without_nan(self, dual: Array) -> tuple[Array, Array]:
        """The dual with zeros for NaN, and where it was NaN, which is never in only a part of a matrix."""
        missing = self.xp.isnan(dual[..., :1, :1])
        return self.xp.where(missing, 0, dual), missing

    def _unless(self, missing: Array, rule: Callable[[Array], Array], tangent: Array) -> Array:
        # One factor meets the tangent first in forward mode, and the other in reverse mode.
        factor = self.xp.where(missing, math.nan, self.xp.ones_like(missing, dtype=tangent.dtype))
        return self.weigh(rule(self.weigh(tangent, factor)), factor)

    def _between(self, left: Array, tangent: Array, right: Array) -> Array:
        return self.matmul(self.matmul(left, tangent.mT), right)

    def of_determinant(self, gradient: Array, tangent: Array) -> Array:
        """The tangent of log det given the dual, or of det given the cofactors."""
        return self.share(self.weigh(tangent, gradient).sum((-2, -1)))

    def times_sign(self, tangent: Array, sign: Array) -> Array:
        return self.weigh(tangent, self.xp.where(abs(sign) > 0, sign, math.nan))

    def of_dual(self, dual: Array, tangent: Array) -> Array:
        dual, missing = self.without_nan(dual)
        return self._unless(missing, lambda t: -self._between(dual, self.counted(t), dual), tangent)

    def cofactors(self, found: Array, sign: Array, logabsdet: Array, info: Array) -> tuple[Array, Array, Array]:
        """From the results of `dual_or_cofactors`: the determinant, the cofactors and their *guide*.

        The guide is a multiple of the cofactors that stays in range. No result depends on it but for rounding, so it
        needs no derivative.
        """
        xp = self.xp
        scaled = times_determinant(sign[..., None, None], xp.exp(logabsdet / 2)[..., None, None], found)
        return sign * xp.exp(logabsdet), xp.where(info[..., None, None] == 0, scaled, found), found

    def minor(self, a: Array, guide: Array) -> Minor:
        xp, n = self.xp, a.shape[-1]
        finite = xp.isfinite(abs(guide)).all(-1).all(-1)[..., None, None]
        a, guide = self.counted(xp.where(finite, a, 0)), xp.where(finite, guide, 0)
        largest = abs(guide).reshape(*a.shape[:-2], n * n).argmax(-1)[..., None, None]
        positions = self.positions(a).reshape(*[1] * (a.ndim - 1), n)
        row, column = positions.mT == largest // n, positions == largest % n
        cross, centre = row | column, row & column
        if self.skew:
            cross = cross | cross.mT

        # The skew part of a lone 2 is a 1 and a -1.
        dual, sign, logabsdet = self.factor(xp.where(centre, 1 + self.skew, xp.where(cross, 0, a)))
        pivot = xp.where(centre, guide, 0).sum((-2, -1))[..., None, None]
        missing = self.without_nan(dual)[1] | (pivot == 0)
        a, dual = xp.where(missing, 0, a), xp.where(cross | missing, 0, dual)
        root = xp.exp(xp.where(missing, -math.inf, logabsdet[..., None, None]) / 2)
        sign = xp.where(missing, 0, sign[..., None, None])

        # One correction makes the two vectors exact from any start. From the guide's it has nothing to cancel.
        guide = guide / xp.where(missing, 1, pivot)
        left, right = _row_sums(xp.where(column, guide, 0)), _column_sums(xp.where(row, guide, 0))
        left = left - _row_sums(dual * _column_sums(left * a))
        right = right - _column_sums(dual * _row_sums(a * right))
        outer = left * right - (left * right).mT if self.skew else left * right
        return Minor(sign, root, inner(xp.where(row, a, 0), right), dual, outer, missing)

    def of_cofactors(self, a: Array, guide: Array, tangent: Array) -> Array:
        """The same from the whole matrix's dual would lose as many digits as the determinant is near to zero."""
        sign, root, schur, dual, outer, missing = self.minor(a, guide)
        whole = schur * dual + outer

        def rule(t: Array) -> Array:
            t = self.counted(t)
            straight = self.share(inner(dual, t) * whole + inner(outer, t) * dual)
            crossed = self._between(dual, t, whole) + self._between(outer, t, dual)
            return times_determinant(sign, root, straight - crossed)

        return self._unless(missing, rule, tangent)
