"""Slater matrices under Monte Carlo moves."""

from typing import Any, Self

from fermidet import _native
from fermidet._kinds import HOST, Array, Kind, kind_of
from fermidet._matrix import Precision, SlogdetResult, outputs
from fermidet._rows import RowState
from fermidet._state import as_bytes, size_option, tolerance_option


def _asked_capacity(stored: dict[str, Any]) -> int:
    """The first release pickled whatever capacity a state had, asked for or not. That is kept where it costs little."""
    capacity: int = stored["capacity"]
    if stored.get("capacity_asked"):
        return capacity
    walkers, walker_bytes = _native.measure_packed(as_bytes(stored["packed"]))
    return capacity if capacity <= 4 * walkers or capacity * walker_bytes <= 2**20 else 0


class Slater(RowState):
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

    # ---- Moves

    def propose_rows(self, rows: Array, values: Array, *, out: Array | None = None) -> Array:
        """Offers k distinct rows at once, and returns the ratio, (W,). `rows` is (k,) or (W, k), `values` (W, k, n)."""
        return self._state.propose_rows(rows, values, out)

    def propose_columns(self, columns: Array, values: Array, *, out: Array | None = None) -> Array:
        """As `propose_rows`, where `values[w, j]` is the new column `columns[j]`."""
        return self._state.propose_columns(columns, values, out)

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

    # ---- Loading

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
