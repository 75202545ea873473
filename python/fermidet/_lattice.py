"""Fermions on a lattice under Monte Carlo moves."""

from typing import Any

import numpy as np

from fermidet import _native
from fermidet._kinds import Array, Kind, kind_of
from fermidet._matrix import outputs
from fermidet._state import SlogpsiResult, State, as_bytes, size_option, tolerance_option

MAX_MODES: int = _native.MAX_MODES
"""The most modes of a lattice."""


def _axes(argument: object) -> int:
    if isinstance(argument, list | tuple):
        return 1 + (_axes(argument[0]) if argument else 0)
    return int(getattr(argument, "ndim", 0))


def are_blocks(orbitals: object) -> bool:
    """Whether these are several matrices, and not the rows of one."""
    return _axes(orbitals) == 3


def blocks_of(orbitals: Any) -> list[Array]:
    return list(orbitals) if are_blocks(orbitals) else [orbitals]


def check_one_of(orbitals: object, pairing: object) -> None:
    if (orbitals is None) == (pairing is None):
        raise TypeError("exactly one of `orbitals` and `pairing` must be given")


def _count_particles(kind: Kind, occupied: Array) -> int:
    """Those of the first walker."""
    occupied = kind.take(occupied, "occupied")
    if occupied.ndim != 2 or not len(occupied):
        wanted = "(walkers, modes), with a walker to tell the number of paired particles"
        raise ValueError(f"`occupied` has shape {tuple(occupied.shape)}, and must have {wanted}")
    return int((occupied[0] != 0).sum())


class Lattice(State):
    """The configurations of W walkers on M *modes* (site and spin), under Monte Carlo moves.

    The amplitude of a configuration x is `det(orbitals[x])` or `pf(pairing[x][:, x])`, times the Jastrow factor
    `exp(x @ jastrow @ x / 2)`. Each walker keeps a *tableau* of the ratio of every hop, so a ratio is a look-up, and
    only an accepted move costs work.

    A *move* is 1 to 4 pairs of modes, padded with (-1, -1). It applies where every pair holds one particle, and then
    swaps each pair's two modes. So one pair is a hop, two are a spin exchange, and every move is its own reverse. Its
    *ratio* is `<x| hops |psi> / <x|psi>`, with the hops' fermionic signs, or 0 where it does not apply.

    Results have the kind and device of `occupied`, and the type of `orbitals` or `pairing`. An array with wrong
    contents raises `ValueError`, and changes nothing. A GPU meets them later: then `synchronize` raises, or the next
    call that finds the device has got there.

    Args:
        occupied: (W, M): booleans, or integers or floats that are 0 or 1. It is copied, as the parameters are.
        orbitals: (M, n), or a list of blocks over consecutive modes, one for each spin. Every walker has as many
            particles in a block as the block has columns.
        pairing: (M, M), skew, in place of `orbitals`. Every walker has the same, even number of particles.
        jastrow: (M, M), real and symmetric.
        delay: the most hops that are applied to a tableau at once. None lets the library choose.
        capacity: walkers to reserve room for, in its copies and pickles too.
        tolerance: the error that the guard allows in a ratio. None is 1e-8 in double precision and 1e-3 in single, and
            `math.inf` turns the guard off.
    """

    __module__ = "fermidet"
    _OWN = ("_in_blocks", "_paired", "_with_jastrow")
    _state: _native.Lattice

    def __init__(
        self,
        occupied: Array,
        orbitals: Array | list[Array] | None = None,
        pairing: Array | None = None,
        jastrow: Array | None = None,
        delay: int | None = None,
        capacity: int | None = None,
        tolerance: float | None = None,
    ) -> None:
        check_one_of(orbitals, pairing)
        if occupied is None:
            raise TypeError("`occupied` is None, and must be an array")
        self._kind, self._asked = kind_of(occupied, "occupied"), size_option("capacity", capacity, 0)
        self._paired = None if pairing is None else _count_particles(self._kind, occupied)
        self._make(occupied, orbitals, pairing, jastrow, size_option("delay", delay, 1), tolerance_option(tolerance))

    def _make(self, occupied: Array, orbitals: Any, pairing: Any, jastrow: Any, delay: int, tolerance: float) -> None:
        self._in_blocks, self._with_jastrow = are_blocks(orbitals), jastrow is not None
        blocks, options = blocks_of(orbitals) if pairing is None else [pairing], (delay, self._asked, tolerance)
        self._state = _native.make_lattice(self._kind.place, occupied, blocks, jastrow, self._paired, *options)
        self.synchronize()

    def _as_given(self, blocks: list[Array]) -> Array | list[Array]:
        return blocks if self._in_blocks else blocks[0]

    # ---- What it holds

    @property
    def shape(self) -> tuple[int, int]:
        """That of `occupied()`."""
        return len(self), self._state.modes

    @property
    def delay(self) -> int:
        """The most hops that are applied to a tableau at once."""
        return self._state.delay

    @property
    def info(self) -> Array:
        """(W,) int32: 0, or an `INFO_` code.

        With `INFO_SINGULAR` the walker is on a *node*: its amplitude is zero to working precision. Its ratios are those
        of slightly perturbed parameters, so that a walk takes it off the node, and the code then goes. `INFO_REFUSED`
        leaves a walker usable, and stays until a `load`. So does `INFO_BAD_INDEX`, which every walker gets when a GPU
        has met wrong contents.
        """
        return self._state.info()

    def __repr__(self) -> str:
        return f"<fermidet.Lattice {self.shape} {self.dtype} on {self.device}, delay {self.delay}>"

    def occupied(self, *, out: Array | None = None) -> Array:
        """A copy of the configurations, (W, M) bool."""
        return self._state.occupied(out)

    def slogpsi(self, *, out: tuple[Array, Array] | None = None) -> SlogpsiResult:
        """The sign of each amplitude and the logarithm of its size, both (W,)."""
        sign, logabspsi = (None, None) if out is None else outputs(out, 2)
        return SlogpsiResult(*self._state.slogpsi(sign, logabspsi))

    def log_derivatives(self) -> Array | list[Array]:
        """The derivatives of log psi by the orbitals, with no conjugate: (W, M, n), or a list with one for each block.

        Those by a pairing, (W, M, M), are by its skew part, so an entry and its mirror image have half each. Those by
        the Jastrow matrix are `x[i] * x[j] / 2`.
        """
        return self._as_given(self._state.log_derivatives())

    # ---- Moves

    def walk(
        self,
        moves: Array,
        choices: Array,
        thresholds: Array,
        power: float = 2,
        *,
        return_applied: bool = False,
        out: Array | None = None,
    ) -> Array | tuple[Array, Array]:
        """Metropolis steps. Returns how many each walker accepted, (W,) int32.

        At step s, walker w takes `moves[choices[w, s]]` if `power * log|ratio| > thresholds[w, s]`. With logarithms of
        uniform numbers there, and choices that ignore the configuration, the walk samples `|psi|**power`. A threshold
        that is NaN rejects its step and, if the move applies, sets `INFO_REFUSED`.

        Args:
            moves: (K, k, 2), or (K, 2) for hops.
            choices: (W, steps), integers from 0 to K - 1.
            thresholds: (W, steps), real.
            power: finite and positive.
            return_applied: return a pair, whose second array counts the steps at which the move applied.
            out: a contiguous array for the accepted counts.
        """
        counts = self._state.walk(moves, choices, thresholds, float(power), out, bool(return_applied))
        return counts if return_applied else counts[0]

    def ratios(self, moves: Array, *, out: Array | None = None) -> Array:
        """The ratios (W, K) of `moves`, (K, k, 2) or (K, 2). With a Hamiltonian's terms, that is the local energy."""
        return self._state.ratios(moves, out)

    def propose(self, moves: Array, *, out: Array | None = None) -> Array:
        """Offers each walker its own move, (W, k, 2) or (W, 2), and returns the ratios, (W,).

        The proposal lives until it is accepted. `load`, `walk`, `gather`, packing, pickling and copying cancel it.
        """
        return self._state.propose(moves, out)

    def accept(self, mask: Array | None = None, *, out: Array | None = None) -> Array:
        """Commits the live proposal where `mask`, (W,), is true or None. Returns where it did, (W,) bool.

        A move that does not apply, or whose determinant or Pfaffian has a ratio of 0, is refused: the walker stays,
        and gets `INFO_REFUSED`.

        Raises:
            RuntimeError: no proposal is live, or another thread's has replaced this thread's.
        """
        return self._state.accept(mask, out)

    # ---- Loading and pickles

    def load(
        self,
        occupied: Array | None = None,
        orbitals: Array | list[Array] | None = None,
        pairing: Array | None = None,
        jastrow: Array | None = None,
    ) -> None:
        """Copies in what is given, keeps the rest, and resets `info` and `inversions`.

        `occupied` may have any number of walkers. The orbitals or the pairing keep their shapes, and are converted to
        `dtype`.
        """
        if (pairing if self._paired is None else orbitals) is not None:
            raise TypeError("a Lattice keeps whichever of `orbitals` and `pairing` it was made with")
        blocks = None if orbitals is None else blocks_of(orbitals)
        self._state.load(occupied, blocks if pairing is None else [pairing], jastrow)
        self._with_jastrow |= jastrow is not None

    # A pack holds no parameters.
    def _stored(self) -> dict[str, Any]:
        to_host = self._kind.to_host
        matrices = self._as_given([to_host(block) for block in self._state.orbitals()])
        return {
            "orbitals" if self._paired is None else "pairing": matrices,
            "paired": self._paired,
            "jastrow": to_host(self._state.jastrow(self._kind.has_double())) if self._with_jastrow else None,
            "delay": self.delay,
        }

    def _open(self, kind: Kind, stored: dict[str, Any]) -> None:
        orbitals, pairing, self._paired = stored.get("orbitals"), stored.get("pairing"), stored["paired"]
        blocks = blocks_of(orbitals if pairing is None else pairing)
        if np.finfo(blocks[0].dtype).bits == 64 and not kind.has_double():
            raise TypeError(f"the pickled lattice has type {blocks[0].dtype}, for which JAX needs jax_enable_x64")

        def on_device(given: Any) -> Any:
            if isinstance(given, list):
                return list(map(kind.from_host, given))
            return None if given is None else kind.from_host(given)

        nobody = np.zeros((0, sum(map(len, blocks))), bool)
        nobody, orbitals, pairing, jastrow = map(on_device, (nobody, orbitals, pairing, stored["jastrow"]))
        self._make(nobody, orbitals, pairing, jastrow, stored["delay"], stored["tolerance"])
        self._state.unpack(as_bytes(stored["packed"]), None)
