"""Determinants, inverses and delayed updates for quantum Monte Carlo.

Everything here takes NumPy, PyTorch, CuPy and JAX arrays, and gives results of the same kind on the same device.
`fermidet.torch` and `fermidet.jax` add derivatives, `fermidet.pyqmc` has a wave function for PyQMC, and
`fermidet.netket` a sampler and a state for NetKet.
"""

from fermidet import _native
from fermidet._devices import configure, describe_device, device_count
from fermidet._errors import (
    INFO_BAD_INDEX,
    INFO_NOT_FINITE,
    INFO_NOT_SKEW,
    INFO_REFUSED,
    INFO_SINGULAR,
    INFO_UNFLUSHED,
    SingularMatrixError,
    UnavailableError,
)
from fermidet._expansion import Expansion
from fermidet._lattice import MAX_MODES, Lattice
from fermidet._matrix import (
    InvertResult,
    SlogdetResult,
    convert,
    det,
    geam,
    invert,
    lu_factor,
    lu_invert,
    lu_logdet,
    lu_solve,
    slogdet,
)
from fermidet._pfaffian import SkewInvertResult, SlogpfResult, pf, skew_invert, slogpf
from fermidet._pfaffian_state import Pfaffian
from fermidet._slater import Slater
from fermidet._state import SlogpsiResult

__version__: str = _native.VERSION

MAX_ORDER: int = _native.MAX_ORDER
"""The most rows or columns of a matrix that is factored, inverted or updated."""

__all__ = [
    "INFO_BAD_INDEX",
    "INFO_NOT_FINITE",
    "INFO_NOT_SKEW",
    "INFO_REFUSED",
    "INFO_SINGULAR",
    "INFO_UNFLUSHED",
    "MAX_MODES",
    "MAX_ORDER",
    "Expansion",
    "InvertResult",
    "Lattice",
    "Pfaffian",
    "SingularMatrixError",
    "SkewInvertResult",
    "Slater",
    "SlogdetResult",
    "SlogpfResult",
    "SlogpsiResult",
    "UnavailableError",
    "configure",
    "convert",
    "describe_device",
    "det",
    "device_count",
    "geam",
    "invert",
    "lu_factor",
    "lu_invert",
    "lu_logdet",
    "lu_solve",
    "pf",
    "skew_invert",
    "slogdet",
    "slogpf",
]
