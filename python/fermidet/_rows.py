"""What the states that move rows of an n x n matrix have in common."""

import operator

from fermidet import _native
from fermidet._kinds import Array, refuse_masked
from fermidet._state import State


class RowState(State):
    """A matrix for each walker, with its inverse and a window of moved rows."""

    _state: "_native.RowState"

    # ---- What it holds

    @property
    def delay(self) -> int:
        """The most moved rows in the window."""
        return self._state.delay

    def matrix(self, *, out: Array | None = None) -> Array:
        """A copy of the matrices, (W, n, n)."""
        return self._state.matrix(out)

    def inverse(self, transpose: bool = False, *, out: Array | None = None) -> Array:
        """A copy of the inverses, (W, n, n); with `transpose`, transposed but not conjugated."""
        return self._state.inverse(bool(transpose), out)

    def drift(self) -> Array:
        """(W,): an estimate, in O(n**2), of how far each matrix times its inverse is from the identity."""
        return self._state.drift()

    def refresh(self, tolerance: float = 0, mask: Array | None = None) -> None:
        """Inverts afresh the matrices whose drift is over `tolerance` or NaN, or all for 0, where `mask` is true.

        The guard makes this needless, but for digits beyond its own tolerance.
        """
        self._state.refresh(float(tolerance), mask)

    # ---- Moves

    def propose(
        self, row: int | Array, values: Array, accept: Array | None = None, *, out: Array | None = None
    ) -> Array:
        """Offers each matrix a new row, and returns the ratios.

        Args:
            row: an integer, or (W,).
            values: (W, n), for ratios (W,). Or (W, m, n), for ratios (W, m): vector 0 is the candidate, and the others,
                such as its gradient and Laplacian, ride along. The candidate is copied.
            accept: (W,): first commit the live proposal where this is true, which on a GPU saves a launch.
            out: an array for the ratios.
        """
        return self._state.propose(row, values, accept, out)

    def accept(self, mask: Array | None = None, force: bool = False, *, out: Array | None = None) -> Array:
        """Commits the live proposal where `mask`, (W,), is true or None. Returns where it did, (W,) bool.

        A move whose ratio is not finite, or is zero for a regular matrix, is refused: the matrix keeps its state, and
        gets `INFO_REFUSED`. With `force` the row is stored all the same, and the matrix is inverted afresh.

        Raises:
            RuntimeError: no proposal is live, or another thread's has replaced this thread's.
        """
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
        """`propose` and `accept` in one call. Returns the ratios."""
        return self._state.update(row, values, mask, bool(force), out)

    def flush(self) -> None:
        """Applies the window to the inverses. Only a captured graph of a `Slater` needs it, at its start and end."""
        self._state.flush()

    # ---- Ratios without a move

    def ratios(
        self, row: int | Array, values: Array, walkers: Array | None = None, *, out: Array | None = None
    ) -> Array:
        """The ratios (W, m) of `values` (W, m, n) at one row, or (W,) of (W, n).

        With a list of `walkers`, which may repeat, `row`, `values` and the result follow the list.
        """
        return self._state.ratios(row, values, walkers, out)

    def row_ratios(self, values: Array, *, out: Array | None = None) -> Array:
        """Each row against its own vectors: (W, n, m, n) gives (W, n, m). That is the kinetic energy in one call."""
        return self._state.ratios_of_all_rows(True, values, out)

    def ratio_table(self, values: Array, *, out: Array | None = None) -> Array:
        """Each row against the same vectors: (W, m, n), or one (m, n) for all walkers, gives (W, n, m)."""
        return self._state.ratios_of_all_rows(False, values, out)

    def inverse_row(self, row: int | Array, *, out: Array | None = None) -> Array:
        """(W, n): the vector for which `(inverse_row * values).sum(-1)` is the ratio at `row`."""
        return self._state.inverse_row(row, out)

    def inverse_rows(self, first: int, count: int, *, out: Array | None = None) -> Array:
        """(W, count, n): `inverse_row` of `count` rows from `first` on."""
        refuse_masked(first, "first")
        refuse_masked(count, "count")
        return self._state.inverse_rows(operator.index(first), operator.index(count), out)
