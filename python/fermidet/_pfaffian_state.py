"""Skew matrices under Monte Carlo moves."""

import operator
from typing import Any

from fermidet import _native
from fermidet._kinds import Array, Kind, kind_of, refuse_masked
from fermidet._matrix import outputs
from fermidet._pfaffian import SlogpfResult, Triangle, reading_of
from fermidet._state import State, size_option, tolerance_option


class Pfaffian(State):
    """The skew matrices of W walkers, with their inverses and Pfaffians, under Monte Carlo moves.

    A move replaces a row by some values, and its column by their negatives. The value on the diagonal is ignored. Its
    *ratio* is the new Pfaffian over the old. Windows, proposals, the guard and `info` are those of `Slater`, and so is
    each method but for what it says.

    Args:
        a: (W, n, n) with an even n; it is copied. A matrix that is not skew gets `INFO_NOT_SKEW`, and NaN results.
        delay: the most moves in the window. None lets the library choose.
        capacity: walkers to reserve room for, in its copies and pickles too.
        tolerance: the error allowed in ratios, rows of the inverse and logabspf. None is 1e-8 in double precision and
            1e-3 in single, and `math.inf` turns the guard off.
        triangle: "upper" or "lower" takes the entries on that side of the diagonal, and ignores the others.
    """

    __module__ = "fermidet"
    _state: Any

    def __init__(
        self,
        a: Array,
        delay: int | None = None,
        capacity: int | None = None,
        tolerance: float | None = None,
        *,
        triangle: Triangle | None = None,
    ) -> None:
        self._kind = kind_of(a, "a")
        self._asked = size_option("capacity", capacity, 0)
        options = size_option("delay", delay, 1), self._asked, tolerance_option(tolerance)
        self._state = _native.pfaffian_from_matrices(self._kind.place, a, reading_of(triangle), *options)

    # ---- What it holds

    @property
    def shape(self) -> tuple[int, ...]:
        """That of `matrix()`."""
        return len(self), self._state.n, self._state.n

    @property
    def delay(self) -> int:
        """The most moves in the window."""
        return int(self._state.delay)

    @property
    def pending(self) -> Array:
        """(W,) int32: the moves accepted since the last flush."""
        return self._state.pending()

    def __repr__(self) -> str:
        return f"<fermidet.Pfaffian {self.shape} {self.dtype} on {self.device}, delay {self.delay}>"

    def slogpf(self, *, out: tuple[Array, Array] | None = None) -> SlogpfResult:
        """The sign and logabspf of each matrix, both (W,)."""
        sign, logabspf = (None, None) if out is None else outputs(out, 2)
        return tuple.__new__(SlogpfResult, self._state.slogpf(sign, logabspf))

    def matrix(self, *, out: Array | None = None) -> Array:
        """A copy of the matrices, (W, n, n)."""
        return self._state.matrix(out)

    def inverse(self, transpose: bool = False, *, out: Array | None = None) -> Array:
        """A copy of the inverses, (W, n, n), which are exactly skew."""
        return self._state.inverse(bool(transpose), out)

    def load(self, a: Array, walkers: Array | None = None, *, triangle: Triangle | None = None) -> None:
        """Copies matrices into all walkers, or the listed ones, inverts them, and resets their `info`."""
        self._state.load(a, walkers, reading_of(triangle))

    def drift(self) -> Array:
        """(W,): an estimate, in O(n**2), of how far each matrix times its inverse is from the identity."""
        return self._state.drift()

    def refresh(self, tolerance: float = 0, mask: Array | None = None) -> None:
        """Inverts afresh the matrices whose drift is over `tolerance` or NaN, or all for 0, where `mask` is true."""
        self._state.refresh(float(tolerance), mask)

    # ---- Moves

    def propose(
        self, row: int | Array, values: Array, accept: Array | None = None, *, out: Array | None = None
    ) -> Array:
        """Offers each matrix a new row and column, and returns the ratios.

        Args:
            row: an integer, or (W,).
            values: (W, n), for ratios (W,). Or (W, m, n), for ratios (W, m), where vector 0 is the candidate.
            accept: (W,): first commit the live proposal where this is true.
            out: an array for the ratios.
        """
        return self._state.propose(row, values, accept, out)

    def propose_rows(self, rows: Array, values: Array, *, out: Array | None = None) -> Array:
        """Offers k distinct rows and their columns at once, and returns the ratio, (W,).

        `rows` is (k,) or (W, k), and `values` (W, k, n). Where two of the rows cross, the later vector counts.
        """
        return self._state.propose_rows(rows, values, out)

    def accept(self, mask: Array | None = None, force: bool = False, *, out: Array | None = None) -> Array:
        """Commits the live proposal where `mask`, (W,), is true or None. Returns where it did, (W,) bool."""
        return self._state.accept(mask, bool(force), out)

    def update(
        self,
        row: int | Array,
        values: Array,
        mask: Array | None = None,
        force: bool = False,
        *,
        out: Array | None = None,
    ) -> Array:
        """`propose`, then `accept`, in one call. Returns the ratios."""
        return self._state.update(row, values, mask, bool(force), out)

    def sweep(
        self,
        proposals: Array,
        crossings: Array,
        thresholds: Array,
        coupling: Array | None = None,
        power: float = 2,
        *,
        out: Array | None = None,
    ) -> Array:
        """A Metropolis pass over all rows, with the test of `Slater.sweep`. Returns which rows moved, (W, n) bool.

        A move changes a column too. So value j of what row i is offered is `crossings[w, i, j]` if j < i and row j has
        moved in this sweep, and otherwise `proposals[w, i, j]`.

        Args:
            proposals: (W, n, n): the pair function between each new place and each old one.
            crossings: (W, n, n): the same between the new places. Only what lies below the diagonal is read.
            thresholds: (W, n), real, in units of log|psi|**2.
            coupling: (W, n, n), real, in the same units. `power` scales neither.
            power: finite and positive.
            out: a contiguous array for the result.
        """
        return self._state.sweep(proposals, crossings, thresholds, coupling, float(power), out)

    def flush(self) -> None:
        """Applies the window to the inverse."""
        self._state.flush()

    # ---- Ratios

    def ratios(
        self, row: int | Array, values: Array, walkers: Array | None = None, *, out: Array | None = None
    ) -> Array:
        """The ratios that `propose` would give, for all walkers or the listed ones. A live proposal survives."""
        return self._state.ratios(row, values, walkers, out)

    def row_ratios(self, values: Array, *, out: Array | None = None) -> Array:
        """Each row against its own m vectors: (W, n, m, n) gives (W, n, m)."""
        return self._state.ratios_of_all_rows(True, values, out)

    def ratio_table(self, values: Array, *, out: Array | None = None) -> Array:
        """Each row against the same vectors: (W, m, n), or one (m, n) for all walkers, gives (W, n, m)."""
        return self._state.ratios_of_all_rows(False, values, out)

    def inverse_row(self, row: int | Array, *, out: Array | None = None) -> Array:
        """(W, n): the vector whose plain dot product with a candidate for that row is its ratio."""
        return self._state.inverse_row(row, out)

    def inverse_rows(self, first: int, count: int, *, out: Array | None = None) -> Array:
        """(W, count, n): `inverse_row` of `count` rows from `first` on."""
        refuse_masked(first, "first")
        refuse_masked(count, "count")
        return self._state.inverse_rows(operator.index(first), operator.index(count), out)

    # ---- Pickles

    def _stored(self) -> dict[str, Any]:
        return {"type": self._state.type, "n": self._state.n, "delay": self.delay}

    def _open(self, kind: Kind, stored: dict[str, Any]) -> None:
        setup = (stored[key] for key in ("type", "n", "delay", "capacity", "tolerance"))
        self._state = _native.pfaffian_without_walkers(kind.place, *setup)
        self.unpack(stored["packed"])
