"""Skew matrices under Monte Carlo moves."""

from typing import Any

from fermidet import _native
from fermidet._kinds import Array, Kind, kind_of
from fermidet._matrix import outputs
from fermidet._pfaffian import SlogpfResult, Triangle, reading_of
from fermidet._rows import RowState
from fermidet._state import size_option, tolerance_option


class Pfaffian(RowState):
    """The skew matrices of W walkers, with their inverses and Pfaffians, under Monte Carlo moves.

    A move replaces a row by some values, and its column by their negatives. The value on the diagonal is ignored. Its
    *ratio* is the new Pfaffian over the old. Windows, proposals, the guard and `info` are those of `Slater`. The
    inverses are exactly skew.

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
    def pending(self) -> Array:
        """(W,) int32: the moves accepted since the last flush."""
        return self._state.pending()

    def __repr__(self) -> str:
        return f"<fermidet.Pfaffian {self.shape} {self.dtype} on {self.device}, delay {self.delay}>"

    def slogpf(self, *, out: tuple[Array, Array] | None = None) -> SlogpfResult:
        """The sign and logabspf of each matrix, both (W,)."""
        sign, logabspf = (None, None) if out is None else outputs(out, 2)
        return tuple.__new__(SlogpfResult, self._state.slogpf(sign, logabspf))

    def load(self, a: Array, walkers: Array | None = None, *, triangle: Triangle | None = None) -> None:
        """Copies matrices into all walkers, or the listed ones, inverts them, and resets their `info`."""
        self._state.load(a, walkers, reading_of(triangle))

    # ---- Moves

    def propose_rows(self, rows: Array, values: Array, *, out: Array | None = None) -> Array:
        """Offers k distinct rows and their columns at once, and returns the ratio, (W,).

        `rows` is (k,) or (W, k), and `values` (W, k, n). Where two of the rows cross, the later vector counts.
        """
        return self._state.propose_rows(rows, values, out)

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

    # ---- Pickles

    def _stored(self) -> dict[str, Any]:
        return {"type": self._state.type, "n": self._state.n, "delay": self.delay}

    def _open(self, kind: Kind, stored: dict[str, Any]) -> None:
        setup = (stored[key] for key in ("type", "n", "delay", "capacity", "tolerance"))
        self._state = _native.pfaffian_without_walkers(kind.place, *setup)
        self.unpack(stored["packed"])
