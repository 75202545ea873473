"""Slater matrices under Monte Carlo moves."""

import operator
from typing import Any, Self

from fermidet import _native
from fermidet._kinds import HOST, Array, Kind, kind_of, refuse_masked
from fermidet._matrix import Precision, SlogdetResult, outputs
from fermidet._state import State, as_bytes, size_option, tolerance_option


def _asked_capacity(stored: dict[str, Any]) -> int:
    """The first release pickled whatever capacity a state had, asked for or not. That is kept where it costs little."""
    capacity: int = stored["capacity"]
    if stored.get("capacity_asked"):
        return capacity
    walkers, walker_bytes = _native.measure_packed(as_bytes(stored["packed"]))
    return capacity if capacity <= 4 * walkers or capacity * walker_bytes <= 2**20 else 0


class Slater(State):
    """The Slater matrices of W walkers, with their inverses and determinants, under Monte Carlo moves.

    Row i of a matrix is the orbitals at particle i. The *ratio* of a vector at a row is the determinant with that row
    replaced, over the present one. Accepted rows gather in a window, and a *flush* applies them to the inverse at
    once. Every result takes the window into account.

    With D determinants a walker, matrices, vectors and results have the leading axes (W, D) where the methods say W.
    Rows and masks stay one a walker. Results have the kind, device and type of `a`, and arguments are converted to it.

    A *proposal* lives until it is accepted. It survives `ratios`, `inverse_row`, `slogdet`, the properties and a call
    that raises. Anything else cancels it, pickling and copying too.

    A *guard* inverts a matrix afresh, within the call, when its results would otherwise miss the `tolerance`. Nothing
    raises for one bad walker: see `info`.

    Args:
        a: (W, n, n) or (W, D, n, n); it is copied.
        delay: the most rows in the window. None lets the library choose.
        capacity: walkers to reserve room for, in its copies and pickles too.
        tolerance: the error allowed in ratios, rows of the inverse and logabsdet. None is 1e-8 in double precision and
            1e-3 in single, and `math.inf` turns the guard off.
        precision: "single" inverts single-precision matrices in single precision, not in double.
    """

    __module__ = "fermidet"
    _OWN = ("_precision",)
    _state: _native.Slater

    def __init__(
        self,
        a: Array,
        delay: int | None = None,
        capacity: int | None = None,
        tolerance: float | None = None,
        *,
        precision: Precision | None = None,
    ) -> None:
        self._kind = kind_of(a, "a")
        self._precision = precision
        self._asked = size_option("capacity", capacity, 0)
        self._state = _native.from_matrices(
            self._kind.place, a, size_option("delay", delay, 1), self._asked, tolerance_option(tolerance), precision
        )

    # ---- What it holds

    @property
    def shape(self) -> tuple[int, ...]:
        """That of `matrix()`."""
        return self._state.shape

    @property
    def delay(self) -> int:
        """The most rows in the window."""
        return self._state.delay

    @property
    def info(self) -> Array:
        """(W,) int32: 0, the 1-based step at which the matrix is singular, or an `INFO_` code.

        With a step or `INFO_SINGULAR` the determinant is zero, but the ratios are finite, so the matrix can move, and
        the code goes once it is regular. `INFO_REFUSED` and `INFO_BAD_INDEX` leave a matrix as it was, and stay until
        it is loaded, or refreshed with a tolerance of 0. With any other code it is *broken*: its ratios are NaN, and it
        takes forced moves only.
        """
        return self._state.info()

    @property
    def pending(self) -> Array:
        """(W,) int32: the distinct rows accepted since the last flush."""
        return self._state.pending()

    def __repr__(self) -> str:
        return f"<fermidet.Slater {self.shape} {self.dtype} on {self.device}, delay {self.delay}>"

    def slogdet(self, *, out: tuple[Array, Array] | None = None) -> SlogdetResult:
        """The sign and logabsdet of each matrix, both (W,)."""
        sign, logabsdet = (None, None) if out is None else outputs(out, 2)
        return tuple.__new__(SlogdetResult, self._state.slogdet(sign, logabsdet))

    def matrix(self, *, out: Array | None = None) -> Array:
        """A copy of the matrices, (W, n, n)."""
        return self._state.matrix(out)

    def inverse(self, transpose: bool = False, *, out: Array | None = None) -> Array:
        """A copy of the inverses, (W, n, n); with `transpose`, transposed but not conjugated."""
        return self._state.inverse(bool(transpose), out)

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

    def propose_rows(self, rows: Array, values: Array, *, out: Array | None = None) -> Array:
        """Offers k distinct rows at once, and returns the ratio, (W,). `rows` is (k,) or (W, k), `values` (W, k, n)."""
        return self._state.propose_block(False, rows, values, out)

    def propose_columns(self, columns: Array, values: Array, *, out: Array | None = None) -> Array:
        """As `propose_rows`, where `values[w, j]` is the new column `columns[j]`."""
        return self._state.propose_block(True, columns, values, out)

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

    def sweep(
        self,
        proposals: Array,
        thresholds: Array,
        coupling: Array | None = None,
        power: float = 2,
        *,
        out: Array | None = None,
    ) -> Array:
        """A Metropolis pass over all rows, for one determinant a walker. Returns which rows moved, (W, n) bool.

        Row i is offered `proposals[w, i]`, and takes it when::

            power * log|ratio| + sum(coupling[w, i, j] for the accepted j < i) > thresholds[w, i]

        A row for which either side is NaN stays, and its walker gets `INFO_REFUSED`.

        Args:
            proposals: (W, n, n).
            thresholds: (W, n), real, in units of log|psi|**2.
            coupling: (W, n, n), real, in the same units. `power` scales neither.
            power: finite and positive.
            out: a contiguous array for the result.
        """
        return self._state.sweep(proposals, thresholds, coupling, float(power), out)

    def flush(self) -> None:
        """Applies the window to the inverses. A captured graph must start and end flushed; nothing else needs it."""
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

    # ---- Loading and trust

    def load(
        self,
        a: Array,
        walkers: Array | None = None,
        inverse: Array | None = None,
        *,
        transpose: bool = False,
        sign: Array | None = None,
        logabsdet: Array | None = None,
    ) -> None:
        """Copies `a` into all walkers or the listed ones, inverts it, and resets their info.

        An `inverse` (transposed, if `transpose`) saves the inversion, unless the guard finds it wrong. With it, `sign`
        and `logabsdet` may both be given too, and are taken on trust.
        """
        if inverse is None and (sign is not None or logabsdet is not None):
            raise ValueError("`sign` and `logabsdet` need `inverse`")
        self._state.load(a, walkers, inverse, sign, logabsdet, bool(transpose))

    def drift(self) -> Array:
        """(W,): an estimate, in O(n**2), of how far each matrix times its inverse is from the identity."""
        return self._state.drift()

    def refresh(self, tolerance: float = 0, mask: Array | None = None) -> None:
        """Inverts afresh the matrices whose drift is over `tolerance` or NaN, or all for 0, where `mask` is true.

        The guard makes this needless, but for digits beyond its own tolerance.
        """
        self._state.refresh(float(tolerance), mask)

    # ---- Packs and pickles

    @classmethod
    def from_packed(
        cls,
        data: Any,
        delay: int | None = None,
        capacity: int | None = None,
        tolerance: float | None = None,
        *,
        precision: Precision | None = None,
        like: Array | None = None,
    ) -> Self:
        """A state of packed walkers, with the kind and device of the array `like`, or NumPy's.

        It has an axis for the determinants if there are several, and the packed delay unless one is given. A pack
        holds no tolerance.
        """
        slater = cls.__new__(cls)
        kind = HOST if like is None else kind_of(like, "like")
        options = size_option("delay", delay, 1), size_option("capacity", capacity, 0), tolerance_option(tolerance)
        slater._restore(kind, data, False, *options, precision)
        return slater

    def _restore(
        self,
        kind: Kind,
        data: Any,
        stacked: bool,
        delay: int,
        capacity: int,
        tolerance: float,
        precision: Precision | None,
    ) -> None:
        self._kind, self._precision, self._asked = kind, precision, capacity
        self._state = _native.from_packed(kind.place, as_bytes(data), stacked, delay, capacity, tolerance, precision)
        self._check_double()

    def _stored(self) -> dict[str, Any]:
        return {"stacked": len(self.shape) == 4, "capacity_asked": True, "precision": self._precision}

    def _open(self, kind: Kind, stored: dict[str, Any]) -> None:
        options = 0, _asked_capacity(stored), stored.get("tolerance", 0)
        self._restore(kind, stored["packed"], stored["stacked"], *options, stored["precision"])
