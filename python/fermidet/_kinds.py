"""What the extension module needs to know of each kind of array. A framework is imported only once its array is met."""

import functools
import sys
from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fermidet import _native

Array: TypeAlias = Any
"""An array of NumPy, PyTorch, CuPy or JAX. As an argument, also whatever `numpy.asarray` takes."""

Shape: TypeAlias = tuple[int, ...]

_PLAIN = frozenset((bool, int, float, complex, np.ndarray))
_MOST_AXES = 64  # NumPy's limit

# By back end: PyTorch's name for its devices, JAX's name, and DLPack's number.
_TORCH_TYPES = {"cpu": "cpu", "cuda": "cuda", "hip": "cuda", "sycl": "xpu"}
_JAX_PLATFORMS = {"cpu": "cpu", "cuda": "cuda", "hip": "rocm"}
_DLPACK_DEVICES = {"cpu": 1, "cuda": 2, "hip": 10}


class Kind:
    """The arrays of one framework on one device."""

    framework: ClassVar[str] = "numpy"

    plain_type: ClassVar[type | None] = None
    """Arrays of exactly this type skip `take` and `claim`."""

    waits: ClassVar[bool] = False
    """Whether a call must wait for the device before it returns."""

    empty: Callable[[Shape, Any], Array]
    """Makes a result. It reaches the caller through `finish`, if there is one."""

    finish: Callable[[Any], Array] | None = None

    to_dlpack: Callable[[Any], object] | None = None
    """Exports an array without ordering any stream. None if the array's own `__dlpack__` does that."""

    stream: Callable[[], tuple[int, object]] | None = None
    """The current stream's handle, and the object that keeps it alive. None on the CPU."""

    def __init__(self, device: str) -> None:
        self.device = device

    @functools.cached_property
    def place(self) -> _native.Place:
        return _native.Place(self)

    def dtype(self, name: str) -> Any:
        return np.dtype(name)

    def has_double(self) -> bool:
        return True

    def take(self, argument: object, name: str) -> Array:
        """An argument as an array of this kind whose memory holds its values."""
        owner = _owner(argument, name)
        if owner is self:
            return self.resolve(argument, name)
        if owner is not None:
            if owner.device != self.device:
                raise ValueError(f"`{name}` is on {owner.device}, and must be on {self.device}")
            if owner.device != "cpu":
                raise TypeError(f"`{name}` is a {owner.framework} array, and must be a {self.framework} array")
            argument = owner.resolve(argument, name)
        return self.from_host(_on_host(argument, name))

    def resolve(self, array: Array, name: str) -> Array:
        """What `take` does for an array of this kind."""
        return array

    def from_host(self, array: NDArray[Any]) -> Array:
        raise NotImplementedError

    def to_host(self, array: Array) -> NDArray[Any]:
        return np.asarray(array)

    def compact(self, array: Array, dtype: Any) -> Array:
        """The same values in `dtype`, in C order and aligned."""
        raise NotImplementedError

    def claim(self, out: object) -> None:
        """Makes sure that a result may be written to `out`."""
        owner = _owner(out, "out")
        if owner is None or owner.framework != self.framework:
            raise TypeError(f"`out` is a {type(out).__name__}, and must be a {self.framework} array")
        if owner is not self:
            raise ValueError(f"`out` is on {owner.device}, and must be on {self.device}")
        refuse_masked(out, "out")


def _has_masked_entries(argument: object, depth: int) -> bool:
    if isinstance(argument, np.ma.MaskedArray):
        return argument.dtype.names is None and bool(np.ma.is_masked(argument))
    if depth == 0 or not isinstance(argument, list | tuple) or set(map(type, argument)) <= _PLAIN:
        return False
    return any(_has_masked_entries(item, depth - 1) for item in argument)


def refuse_masked(argument: object, name: str) -> None:
    """Raises for masked entries, also within lists. Any conversion would drop the mask and use what lies under it."""
    if "numpy.ma" in sys.modules and _has_masked_entries(argument, _MOST_AXES):
        raise ValueError(f"`{name}` has masked entries, which fermidet cannot skip: fill them in, or leave them out")


def _on_host(argument: object, name: str) -> NDArray[Any]:
    refuse_masked(argument, name)
    try:
        array = np.asanyarray(argument)
    except (TypeError, ValueError, RuntimeError) as error:
        raise (ValueError if isinstance(error, ValueError) else TypeError)(f"`{name}` is no array: {error}") from error
    if type(array) is not np.ndarray:
        refuse_masked(array, name)  # what an `__array__` method gave
        array = np.asarray(array)
    if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
        raise TypeError(f"`{name}` has type {array.dtype}, and must hold numbers of at most double precision")
    if not array.dtype.isnative or any(stride % array.itemsize for stride in array.strides):
        return array.astype(array.dtype.newbyteorder("="), order="C")
    return array


class _NumPy(Kind):
    plain_type = np.ndarray

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.empty = np.empty

    def resolve(self, array: Array, name: str) -> Array:
        return _on_host(array, name)

    def from_host(self, array: NDArray[Any]) -> Array:
        return array

    def compact(self, array: Array, dtype: Any) -> Array:
        return np.array(array, dtype, order="C")


class _Torch(Kind):
    framework = "torch"

    def __init__(self, device: str) -> None:
        import torch

        super().__init__(device)
        self._torch = torch
        back_end, colon, ordinal = device.partition(":")
        self._where = where = torch.device(_TORCH_TYPES[back_end] + colon + ordinal)
        self.empty = lambda shape, dtype: torch.empty(shape, dtype=dtype, device=where)
        self.to_dlpack = torch.utils.dlpack.to_dlpack
        if device != "cpu":
            current = getattr(torch._C, f"_{where.type}_getCurrentRawStream")  # for XPU, the address of a sycl::queue
            self.stream = lambda: (current(where.index), None)

    def dtype(self, name: str) -> Any:
        return getattr(self._torch, name)

    def resolve(self, array: Array, name: str) -> Array:
        if array.requires_grad:
            if self._torch.is_grad_enabled():
                raise TypeError(f"`{name}` requires grad, which would be lost: use fermidet.torch, or detach() it")
            array = array.detach()
        if array.layout is not self._torch.strided:
            raise TypeError(f"`{name}` has layout {array.layout}, and must be dense")
        # A lazy conjugation or negation is a flag that DLPack does not carry.
        return array.resolve_conj().resolve_neg() if array.is_conj() or array.is_neg() else array

    def from_host(self, array: NDArray[Any]) -> Array:
        return self._torch.from_numpy(np.array(array, order="C")).to(self._where)

    def to_host(self, array: Array) -> NDArray[Any]:
        return np.asarray(array.cpu())

    def compact(self, array: Array, dtype: Any) -> Array:
        return array.to(dtype, copy=True, memory_format=self._torch.contiguous_format)

    def claim(self, out: Array) -> None:
        super().claim(out)
        if out.is_conj() or out.is_neg():
            raise ValueError("`out` is lazily conjugated or negated, and cannot be written to")
        self.resolve(out, "out")
        self._torch.autograd.graph.increment_version(out)


class _CuPy(Kind):
    framework = "cupy"

    def __init__(self, device: str) -> None:
        import cupy

        super().__init__(device)
        self._cupy = cupy
        self._where = cupy.cuda.Device(int(device.partition(":")[2]))
        self.empty = functools.partial(self._on_device, cupy.empty)
        self.to_dlpack = lambda array: array.__dlpack__(stream=-1)
        self.stream = self._current_stream

    def _on_device(self, function: Callable[..., Any], *arguments: object, **options: object) -> Any:
        with self._cupy.cuda.Device(self._where.id):
            return function(*arguments, **options)

    def _current_stream(self) -> tuple[int, object]:
        stream = self._cupy.cuda.get_current_stream(self._where.id)
        return stream.ptr, stream

    def from_host(self, array: NDArray[Any]) -> Array:
        return self._on_device(self._cupy.asarray, array)

    def to_host(self, array: Array) -> NDArray[Any]:
        return np.asarray(array.get())

    def compact(self, array: Array, dtype: Any) -> Array:
        return self._on_device(array.astype, dtype, order="C")


class _Jax(Kind):
    """JAX shows no stream, and its arrays may not be written to. Results are the library's memory, handed over."""

    framework = "jax"
    waits = True
    _DLPACK_CODES: ClassVar[dict[str, int]] = {"i": 0, "f": 2, "c": 5, "b": 6}

    def __init__(self, device: str) -> None:
        import jax

        super().__init__(device)
        self._jax = jax
        back_end, _, ordinal = device.partition(":")
        self._dlpack_device = (_DLPACK_DEVICES[back_end], int(ordinal or 0))
        devices = jax.local_devices(backend=_JAX_PLATFORMS[back_end])
        self._where = next(d for d in devices if not ordinal or d.local_hardware_id == int(ordinal))
        self.empty = self._allocate
        self.finish = jax.dlpack.from_dlpack
        self.to_dlpack = lambda array: array.__dlpack__()
        if device != "cpu":
            self.stream = lambda: (0, None)

    def _allocate(self, shape: Shape, dtype: np.dtype[Any]) -> object:
        dlpack_type = (self._DLPACK_CODES[dtype.kind], 8 * dtype.itemsize)
        return _native.allocate(self.device, self._dlpack_device, shape, dlpack_type)

    def has_double(self) -> bool:
        return bool(self._jax.dtypes.canonicalize_dtype(np.float64) == np.float64)

    def resolve(self, array: Array, name: str) -> Array:
        return array.block_until_ready()

    def from_host(self, array: NDArray[Any]) -> Array:
        return self._jax.device_put(array, self._where).block_until_ready()

    def compact(self, array: Array, dtype: Any) -> Array:
        return self._jax.numpy.array(array, self._jax.dtypes.canonicalize_dtype(dtype)).block_until_ready()

    def claim(self, out: object) -> None:
        raise TypeError("`out` cannot be given with JAX, whose arrays are never written to")


_KINDS: dict[tuple[str, str], Kind] = {}


def find(framework: str, device: str) -> Kind:
    """The one kind of a framework and a device, named as `Kind.framework` and `Kind.device` name them."""
    kind = _KINDS.get((framework, device))
    if kind is None:
        _native.device_count(device.partition(":")[0])  # raises with the reason, if the back end is not there
        kinds = {"numpy": _NumPy, "torch": _Torch, "cupy": _CuPy, "jax": _Jax}
        kind = _KINDS.setdefault((framework, device), kinds[framework](device))
    return kind


HOST = find("numpy", "cpu")


def _torch_device(tensor: Any, name: str) -> str:
    device = tensor.device
    if device.type == "cpu":
        return "cpu"
    if device.type == "xpu":
        return f"sycl:{device.index}"
    if device.type != "cuda":
        raise ValueError(f"`{name}` is on {device}, and must be on the CPU or a CUDA, ROCm or XPU device")
    return f"{'hip' if sys.modules['torch'].version.hip else 'cuda'}:{device.index}"


def _cupy_device(array: Any, name: str) -> str:
    return f"{'hip' if sys.modules['cupy'].cuda.runtime.is_hip else 'cuda'}:{array.device.id}"


def _jax_device(array: Any, name: str) -> str:
    if isinstance(array, sys.modules["jax"].core.Tracer):
        raise TypeError(f"`{name}` is being traced by JAX: under jit, grad and vmap, use fermidet.jax")
    if len(array.devices()) > 1:
        raise ValueError(f"`{name}` is spread over {len(array.devices())} devices, and must be on one")
    device_type, ordinal = array.__dlpack_device__()
    for back_end, number in _DLPACK_DEVICES.items():
        if device_type == number:
            return "cpu" if back_end == "cpu" else f"{back_end}:{ordinal}"
    raise ValueError(f"`{name}` is on {array.device}, and must be on the CPU or a CUDA or ROCm device")


_FRAMEWORKS: tuple[tuple[str, str, Callable[[Any, str], str]], ...] = (
    ("numpy", "ndarray", lambda array, name: "cpu"),
    ("torch", "Tensor", _torch_device),
    ("cupy", "ndarray", _cupy_device),
    ("jax", "Array", _jax_device),
)


def _owner(argument: object, name: str) -> Kind | None:
    for framework, array_type, device_of in _FRAMEWORKS:
        if isinstance(argument, getattr(sys.modules.get(framework), array_type, ())):
            return find(framework, device_of(argument, name))
    return None


def kind_of(argument: object, name: str) -> Kind:
    """The kind of the results that this argument gives. A list, or any other array-like, gives NumPy's."""
    return HOST if type(argument) is np.ndarray else _owner(argument, name) or HOST
