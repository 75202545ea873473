"""Sums of determinants under Monte Carlo moves."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fermidet import _native
from fermidet._kinds import Array, Kind, kind_of
from fermidet._matrix import outputs
from fermidet._state import SlogpsiResult, State, as_bytes, size_option, tolerance_option
from fermidet._sums import Sum, for_each_species, merge_determinants, read_ci, read_sum

_TYPES = (None, "float32", "float64", "complex64", "complex128")  # by the numbers of fdet_type


def _take_orbitals(orbitals: Sequence[Array]) -> tuple[Kind, list[Array]]:
    given = for_each_species(orbitals, "orbitals")
    kind = kind_of(given[0], "orbitals[0]")
    arrays = [kind.take(array, f"orbitals[{s}]") for s, array in enumerate(given)]
    for s, array in enumerate(arrays):
        if array.ndim != 3 or array.shape[0] != arrays[0].shape[0]:
            raise ValueError(
                f"`orbitals[{s}]` has shape {tuple(array.shape)}, and must be (walkers, particles, orbitals), "
                "with the same walkers for every species"
            )
    return kind, arrays


class Expansion(State):
    """A sum of determinants for each of W walkers, under Monte Carlo moves::

        psi = sum(coefficients[d] * prod(det(orbitals[s][w][:, occupations[s][terms[d, s]]]) for each s) for each d)

    Row i of a species' orbitals is all its M orbitals at particle i. The *ratio* of a vector at a row is psi with that
    row replaced, over the present one. It costs one dot product of length M. Any of the determinants may be zero.

    Results have the kind and device of `orbitals[0]`, and the precision of the orbitals. They are complex if any
    orbitals or the coefficients are. Arguments are converted to that type.

    A *proposal* lives until it is accepted. `load`, `update`, `store`, `gather`, packing and copying cancel it.

    Nothing raises for one bad walker: see `info`. One whose psi is zero has `INFO_SINGULAR`, and finite ratios, so that
    it can move. One with `INFO_NOT_FINITE` gives NaN, and takes forced moves only.

    Args:
        orbitals: for each species, (W, n, M); it is copied. n may be 0.
        occupations: for each species, (U, n): its determinants. The order within one sets its sign.
        terms: (D, species): each term's determinants. Terms may repeat.
        coefficients: (D,).
        capacity: walkers to reserve room for, in its copies and pickles too.
        tolerance: the error allowed in ratios and logabspsi. None is 1e-8 in double precision and 1e-3 in single, and
            `math.inf` turns the guard off.
    """

    __module__ = "fermidet"
    _OWN = ("_sum", "_counts")
    _state: Any

    def __init__(
        self,
        orbitals: Sequence[Array],
        occupations: Sequence[Array],
        terms: Array,
        coefficients: Array,
        capacity: int | None = None,
        tolerance: float | None = None,
    ) -> None:
        self._kind, arrays = _take_orbitals(orbitals)
        self._asked = size_option("capacity", capacity, 0)
        given = read_sum(occupations, terms, coefficients)
        if len(arrays) != len(given.occupations):
            raise ValueError(f"`orbitals` has {len(arrays)} species, and `occupations` {len(given.occupations)}")
        for s, (array, lists) in enumerate(zip(arrays, given.occupations, strict=True)):
            if array.shape[1] != lists.shape[1]:
                raise ValueError(
                    f"`orbitals[{s}]` has {array.shape[1]} particles, "
                    f"but the determinants of `occupations[{s}]` have {lists.shape[1]} orbitals"
                )
        name = _TYPES[_native.expansion_type(self._kind.place, arrays, np.iscomplexobj(given.coefficients))]
        with np.errstate(over="ignore"):  # the C library names the coefficient
            given = given._replace(coefficients=np.array(given.coefficients, name, order="C"))
        self._make(given, [array.shape[2] for array in arrays], arrays[0].shape[0], tolerance_option(tolerance))
        for s, array in enumerate(arrays):
            self.load(s, array)

    def _make(self, given: Sum, counts: list[int], walkers: int, tolerance: float) -> None:
        for array in (*given.occupations, given.terms, given.coefficients):
            array.flags.writeable = False
        self._sum, self._counts = given, counts
        number = _TYPES.index(given.coefficients.dtype.name)
        described = counts, given.occupations, given.terms, given.coefficients.view(np.uint8)
        self._state = _native.make_expansion(self._kind.place, number, *described, walkers, self._asked, tolerance)

    @classmethod
    def from_determinants(
        cls,
        orbitals: Sequence[Array],
        occupations: Sequence[Array],
        coefficients: Array,
        capacity: int | None = None,
        tolerance: float | None = None,
    ) -> Self:
        """From a plain list of terms: `occupations[s]` is (D, n), with the orbitals of species s in each term.

        Determinants that several terms share are found, and computed once. The terms keep their order.
        """
        arrays = _take_orbitals(orbitals)[1]
        merged = merge_determinants(occupations, coefficients, [array.shape[2] for array in arrays])
        return cls(arrays, *merged, capacity, tolerance)

    @classmethod
    def from_ci(
        cls,
        orbitals: Sequence[Array],
        ci: Array,
        ncas: int,
        nelecas: int | tuple[int, int],
        ncore: int | tuple[int, int] = 0,
        cutoff: float = 0,
        capacity: int | None = None,
        tolerance: float | None = None,
    ) -> Self:
        """From PySCF's CI vector for one root: of FCI, CASCI, CASSCF or `fci.SCI`. The names are PySCF's.

        `orbitals` are for spin up and down, with the `ncore` core orbitals first and then the `ncas` active ones. The
        terms are the entries of `ci` whose modulus is over `cutoff`, in the order in which they lie there.
        """
        return cls(orbitals, *read_ci(ci, ncas, nelecas, ncore, cutoff), capacity, tolerance)

    # ---- What it holds

    @property
    def occupations(self) -> tuple[NDArray[np.int64], ...]:
        """For each species, (U, n). Like `terms` and `coefficients`, they are NumPy's, and cannot be changed."""
        return self._sum.occupations

    @property
    def terms(self) -> NDArray[np.int64]:
        """(D, species)."""
        return self._sum.terms

    @property
    def coefficients(self) -> NDArray[Any]:
        """(D,)."""
        return self._sum.coefficients

    def __repr__(self) -> str:
        particles = tuple(lists.shape[1] for lists in self.occupations)
        return (
            f"<fermidet.Expansion of {len(self.terms)} terms, {len(self)} walkers of {particles} particles, "
            f"{self.dtype} on {self.device}>"
        )

    def orbitals(self, species: int, *, out: Array | None = None) -> Array:
        """A copy of one species' orbitals, (W, n, M)."""
        return self._state.orbitals(species, out)

    def load(self, species: int, orbitals: Array, walkers: Array | None = None) -> None:
        """Copies one species' orbitals into all walkers or the listed ones, and resets their info."""
        self._state.load(species, orbitals, walkers)

    def slogpsi(self, *, out: tuple[Array, Array] | None = None) -> SlogpsiResult:
        """The sign of psi and the logarithm of its modulus, both (W,)."""
        return SlogpsiResult(*self._state.slogpsi(*((None, None) if out is None else outputs(out, 2))))

    def log_derivatives(self, *, out: Array | None = None) -> Array:
        """(W, D): the derivatives of log(psi) by the coefficients. They are zero for a singular walker."""
        return self._state.log_derivatives(out)

    # ---- Moves

    def propose(self, species: int, row: int | Array, values: Array, *, out: Array | None = None) -> Array:
        """Offers each walker a new row of one species, and returns the ratios.

        Args:
            species: counted from 0.
            row: an integer, or (W,).
            values: (W, M), for ratios (W,). Or (W, m, M), for ratios (W, m): vector 0 is the candidate, and the others,
                such as its gradient and Laplacian, ride along. The candidate is copied.
            out: an array for the ratios.
        """
        return self._state.propose(species, row, values, out)

    def accept(self, mask: Array | None = None, force: bool = False, *, out: Array | None = None) -> Array:
        """Commits the live proposal where `mask`, (W,), is true or None. Returns where it did, (W,) bool.

        A move whose ratio is not finite, or is zero for a regular walker, is refused: the walker keeps its state, and
        gets `INFO_REFUSED`. With `force` the row is stored all the same.

        Raises:
            RuntimeError: no proposal is live, or another thread's has replaced this thread's.
        """
        return self._state.accept(mask, bool(force), out)

    def update(
        self,
        species: int,
        row: int | Array,
        values: Array,
        mask: Array | None = None,
        force: bool = False,
        *,
        out: Array | None = None,
    ) -> Array:
        """`propose` and `accept` in one call. Returns the ratios."""
        return self._state.update(species, row, values, mask, bool(force), out)

    def store(self, species: int, row: int | Array, values: Array, mask: Array | None = None) -> None:
        """A forced `update` with `values`, (W, M), that gives no ratios, and so makes no pass over the determinants."""
        self._state.store(species, row, values, mask)

    # ---- Ratios without a move

    def ratios(
        self, species: int, row: int | Array, values: Array, walkers: Array | None = None, *, out: Array | None = None
    ) -> Array:
        """The ratios (W, m) of `values` (W, m, M) at one row, or (W,) of (W, M).

        With a list of `walkers`, which may repeat, `row`, `values` and the result follow the list.
        """
        return self._state.ratios(species, row, values, walkers, out)

    def row_ratios(self, species: int, values: Array, *, out: Array | None = None) -> Array:
        """Each row against its own vectors: (W, n, m, M) gives (W, n, m), a species' kinetic energy in one call."""
        return self._state.row_ratios(species, values, out)

    def inverse_row(self, species: int, row: int | Array, *, out: Array | None = None) -> Array:
        """(W, M): the derivatives of log(psi) by that row, so that `(inverse_row * values).sum(-1)` is a ratio."""
        return self._state.inverse_row(species, row, out)

    # ---- Pickles

    def _stored(self) -> dict[str, Any]:
        return {**self._sum._asdict(), "orbitals": self._counts}

    def _open(self, kind: Kind, stored: dict[str, Any]) -> None:
        given = read_sum(stored["occupations"], stored["terms"], np.array(stored["coefficients"]))
        self._make(given, stored["orbitals"], 0, stored["tolerance"])
        self._state.unpack(as_bytes(stored["packed"]), None)
