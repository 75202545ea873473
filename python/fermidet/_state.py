"""What every kind of state has."""

import operator
from typing import Any, ClassVar, NamedTuple

from fermidet import _native
from fermidet._kinds import Array, Kind, find, refuse_masked


class SlogpsiResult(NamedTuple):
    """An amplitude, which is `sign * exp(logabspsi)`."""

    sign: Array
    logabspsi: Array


def size_option(name: str, value: int | None, least: int) -> int:
    """The C library's value of an option, where 0 is the default."""
    if value is None:
        return 0
    refuse_masked(value, name)
    if not hasattr(value, "__index__"):
        raise TypeError(f"`{name}` is {value!r}, and must be an integer or None")
    if not least <= operator.index(value) < 2**63:
        raise ValueError(f"`{name}` is {value}, and must be from {least} to 2**63 - 1, or None")
    return operator.index(value)


def tolerance_option(value: float | None) -> float:
    """The C library's value of that option."""
    if value is None:
        return 0
    refuse_masked(value, "tolerance")
    if not hasattr(value, "__float__"):
        raise TypeError(f"`tolerance` is {value!r}, and must be a real number or None")
    if not float(value) > 0:
        raise ValueError(f"`tolerance` is {value}, and must be positive, or None")
    return float(value)


def as_bytes(data: Any) -> memoryview:
    refuse_masked(data, "data")
    try:
        return memoryview(data).cast("B")
    except TypeError as error:
        raise TypeError(f"`data` must be bytes, or another contiguous buffer on the host: {error}") from error


class State:
    """A population of walkers on one device."""

    _kind: Kind
    _state: _native.State
    _asked: int  # the capacity that was asked for, or 0

    _OWN: ClassVar[tuple[str, ...]] = ()
    """A kind's further attributes. Any others are the user's, and are pickled as they are."""

    def __len__(self) -> int:
        """The number of walkers."""
        return self._state.walkers

    @property
    def dtype(self) -> Any:
        """The type of the scalars, as their framework names it."""
        return self._state.dtype

    @property
    def device(self) -> str:
        """Such as ``"cpu"`` or ``"cuda:0"``."""
        return self._kind.device

    @property
    def capacity(self) -> int:
        """How many walkers fit without growing."""
        return self._state.capacity

    @property
    def tolerance(self) -> float:
        """The error that the guard allows."""
        return self._state.tolerance

    @property
    def nbytes(self) -> int:
        """The memory that the state holds, with its workspace."""
        return self._state.nbytes

    @property
    def info(self) -> Array:
        """(W,) int32: 0, a positive number for a singular walker, or an `INFO_` code."""
        return self._state.info()

    @property
    def inversions(self) -> Array:
        """(W,) int32: how often each walker has been inverted afresh, since it was loaded or unpacked."""
        return self._state.inversions()

    def synchronize(self) -> None:
        """Waits for queued work. Raises if it failed, or if a list of walkers on the device held a bad entry."""
        self._state.synchronize()

    # ---- The population

    def gather(self, indices: Array) -> None:
        """Makes walker w a copy of the former walker `indices[w]`. The list may have any length."""
        self._state.gather(indices)

    def pack(self, walkers: Array | None = None) -> bytes:
        """All walkers, or the listed ones, in the C library's format, which every device and later release reads."""
        return self._state.pack(walkers)

    def unpack(self, data: Any, walkers: Array | None = None) -> None:
        """Restores packed walkers into the listed ones, or in place of all.

        `data` may be several packs joined end to end. Data that is refused changes nothing.
        """
        self._state.unpack(as_bytes(data), walkers)

    def _stored(self) -> dict[str, Any]:
        """A kind's further keys of a pickle."""
        return {}

    def _open(self, kind: Kind, stored: dict[str, Any]) -> None:
        """Sets `_state`, and the attributes in `_OWN`, from a pickle."""
        raise NotImplementedError

    def _check_double(self) -> None:
        kind = self._kind
        if not kind.has_double() and self.dtype in (kind.dtype("float64"), kind.dtype("complex128")):
            raise TypeError(f"the packed walkers have type {self.dtype}, for which JAX needs jax_enable_x64")

    # Users store this dictionary: a later release may add keys, but must keep reading these.
    def __getstate__(self) -> dict[str, Any]:
        own = ("_asked", "_kind", "_state", *self._OWN)
        return {
            "packed": self.pack(),
            "framework": self._kind.framework,
            "device": self.device,
            "capacity": self._asked,
            "tolerance": self.tolerance,
            "attributes": {name: value for name, value in vars(self).items() if name not in own},
            **self._stored(),
        }

    def __setstate__(self, stored: dict[str, Any]) -> None:
        self._kind, self._asked = find(stored["framework"], stored["device"]), stored["capacity"]
        self._open(self._kind, stored)
        self._check_double()
        vars(self).update(stored["attributes"])
