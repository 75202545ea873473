"""A wave function for PyQMC whose determinants are fermidet's."""

import itertools
import warnings
from typing import Any, TypeAlias

import numpy as np
import pyqmc.wf.slater
from numpy.typing import NDArray

from fermidet._expansion import Expansion
from fermidet._kinds import refuse_masked

__all__ = ["Slater"]

_Array: TypeAlias = NDArray[Any]
_NAMES = ("mo_coeff_alpha", "mo_coeff_beta")


def _molecular(aos: _Array, blocks: list[_Array]) -> _Array:
    """(k-points, ..., atomic orbitals) as (..., molecular orbitals)."""
    if len(blocks) == 1:
        orbitals: _Array = aos[0] @ blocks[0]
        return orbitals
    return np.concatenate([own @ block for own, block in zip(aos, blocks, strict=True)], axis=-1)


class _Deferred:
    """Molecular orbitals that are formed only if a move comes to use them."""

    def __init__(self, aos: _Array, blocks: list[_Array]) -> None:
        self._aos, self._blocks = aos, blocks

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> _Array:
        return np.asarray(_molecular(self._aos, self._blocks), dtype)

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]


class Slater(pyqmc.wf.slater.Slater):  # type: ignore[misc]
    """Stands in for `pyqmc.wf.slater.Slater`, with the same constructor, parameters and methods.

    PyQMC still evaluates the atomic orbitals. The molecular ones, for both spins, live in a `fermidet.Expansion`.
    """

    _expansion: Expansion

    @property
    def dtype(self) -> type:
        """`complex` if the system or any parameter is, even one that was given after the constructor ran."""
        given: type = self.__dict__["dtype"]
        return complex if any(map(np.iscomplexobj, self.parameters.values())) else given

    @dtype.setter
    def dtype(self, value: type) -> None:
        self.__dict__["dtype"] = value

    # ---- Orbitals

    def _locate(self, e: int) -> tuple[int, int]:
        """An electron's spin and row."""
        spin = int(e >= self._nelec[0])
        return spin, int(e - spin * self._nelec[0])

    def _electrons(self, spin: int) -> slice:
        return slice(self._nelec[0], None) if spin else slice(self._nelec[0])

    def _aos(self, request: str, positions: Any, mask: Any = None) -> _Array:
        """The atomic orbitals, or the derivatives that `request` names, of the walkers where `mask` is true."""
        refuse_masked(positions.configs, "configs")
        refuse_masked(mask, "mask")
        aos: _Array = self.orbitals.aos(request, positions, mask)
        return aos

    def _runs(self, spin: int) -> list[slice]:
        """Each k-point has its own atomic orbitals, and a run of the molecular ones. A molecule has one."""
        if not hasattr(self.orbitals, "param_split"):
            return [slice(None)]
        return [slice(*ends) for ends in itertools.pairwise([0, *self.orbitals.param_split[spin]])]

    def _blocks(self, spin: int) -> list[_Array]:
        coefficients = self.orbitals.parameters[_NAMES[spin]]
        return [coefficients[:, run] for run in self._runs(spin)]

    # ---- The state

    def _build(self, orbitals: list[_Array]) -> None:
        """A new object, not a load: PyQMC makes shallow copies of a wave function, and recomputes them apart."""
        occupations = [np.array(lists, np.int64) for lists in self._det_occup]
        self._expansion = Expansion(orbitals, occupations, self._det_map.T, self.parameters["det_coeff"])

    @property
    def _sum(self) -> Expansion:
        """As in PyQMC, new coefficients of the determinants count at once."""
        expansion = self._expansion
        if not np.array_equal(expansion.coefficients, self.myparameters["det_coeff"]):
            self._build([expansion.orbitals(spin) for spin in (0, 1)])
        return self._expansion

    def __setstate__(self, stored: dict[str, Any]) -> None:
        self.__dict__.update({name: value for name, value in stored.items() if name not in ("_columns", "_singular")})
        if "_states" not in stored:
            return
        # The first release pickled each spin's determinants, as (walkers, determinants, n, n).
        orbitals = []
        for state, occupations, count in zip(
            self.__dict__.pop("_states"), self._det_occup, self.orbitals.nmo(), strict=True
        ):
            matrices = state.matrix()
            orbitals.append(np.zeros((len(state), matrices.shape[2], count), matrices.dtype))
            orbitals[-1][:, :, np.array(occupations, np.intp)] = matrices.swapaxes(1, 2)
        self._build(orbitals)

    def recompute(self, configs: Any) -> tuple[_Array, _Array]:
        """Builds the orbitals at `configs`, and returns `value()`."""
        walkers, electrons, _ = configs.configs.shape
        for name, parameter in self.parameters.items():
            refuse_masked(parameter, name)
        if any(map(np.iscomplexobj, self.orbitals.parameters.values())):
            self.orbitals.mo_dtype = complex  # PyQMC's `mos` writes a crystal's orbitals into an array of this type
        aos = self._aos(self._gtoval, configs)
        aos = aos.reshape(len(aos), walkers, electrons, aos.shape[-1])
        # Kept for pgradient. Each electron's are one block, in PySCF's order, so that a move copies a block.
        self._aovals = np.ascontiguousarray(aos.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
        by_electron = self._aovals.swapaxes(1, 2)
        self._build([_molecular(by_electron[:, self._electrons(s)], self._blocks(s)).swapaxes(0, 1) for s in (0, 1)])
        if self._expansion.info.any():
            warnings.warn("The wave function of a walker is zero or not finite.", stacklevel=2)
        return self.value()

    def updateinternals(
        self, e: int, epos: Any, configs: Any, mask: Any = None, saved_values: tuple[_Array, Any] | None = None
    ) -> None:
        """Moves electron `e` to `epos` where `mask` is true."""
        spin, row = self._locate(e)
        expansion = self._sum
        refuse_masked(mask, "mask")
        mask = np.ones(len(expansion), bool) if mask is None else np.asarray(mask, bool)
        if saved_values is None:
            aos = self._aos(self._gtoval, epos, mask)
            moved = _molecular(aos, self._blocks(spin))
            orbitals = np.zeros((len(expansion), moved.shape[-1]), moved.dtype)
            orbitals[mask] = moved
            self._aovals[:, mask, e] = aos
        else:
            aos, orbitals = saved_values
            np.copyto(self._aovals[:, :, e], aos, where=mask[:, None])
        # PyQMC has moved the electron already, wherever to.
        expansion.store(spin, row, orbitals, mask)

    def value(self) -> tuple[_Array, _Array]:
        """The phase of the wave function, and the logarithm of its modulus. Both are finite, as in PyQMC."""
        sign, logarithm = self._sum.slogpsi()
        return np.nan_to_num(sign), np.nan_to_num(logarithm)

    # ---- Ratios

    def _derivatives(self, e: int, epos: Any, request: str) -> tuple[_Array, _Array, _Array]:
        """The ratios of the orbitals and their derivatives, as (m, walkers); the atomic and molecular orbitals."""
        spin, row = self._locate(e)
        aos = self._aos(request, epos)
        orbitals = _molecular(aos, self._blocks(spin))
        return self._sum.ratios(spin, row, orbitals.swapaxes(0, 1)).T, aos, orbitals

    def gradient(self, e: int, epos: Any) -> _Array:
        """The gradient of the logarithm of the wave function, with electron `e` at `epos`."""
        ratios = self._derivatives(e, epos, self._gtoval_deriv1)[0]
        gradient: _Array = ratios[1:] / ratios[0]
        return gradient

    def gradient_value(self, e: int, epos: Any) -> tuple[_Array, _Array, tuple[_Array, _Array]]:
        """The gradient, the ratio, and the values that `updateinternals` can reuse."""
        ratios, aos, orbitals = self._derivatives(e, epos, self._gtoval_deriv1)
        gradient = ratios[1:] / ratios[0]
        # PyQMC's samplers count on these two replacements to move a walker off a node.
        gradient, ratio = np.where(np.isfinite(gradient), gradient, 0), np.where(np.isfinite(ratios[0]), ratios[0], 1)
        return gradient, ratio, (aos[:, 0], orbitals[0])

    def gradient_laplacian(self, e: int, epos: Any) -> tuple[_Array, _Array]:
        """The gradient and the Laplacian of the wave function, each over its value."""
        ratios = self._derivatives(e, epos, self._gtoval_deriv2)[0]
        return ratios[1:-1] / ratios[0], ratios[-1] / ratios[0]

    def testvalue(self, e: int, epos: Any, mask: Any = None) -> tuple[_Array, tuple[_Array, _Deferred]]:
        """The ratio for electron `e` at `epos`, which may hold several points a walker, and the values to reuse."""
        spin, row = self._locate(e)
        aos, blocks = self._aos(self._gtoval, epos, mask), self._blocks(spin)
        duals = self._sum.inverse_row(spin, row)
        if mask is not None:
            duals = duals[np.asarray(mask, bool)]
        shape = (len(duals), *epos.configs.shape[1:-1], aos.shape[-1])
        # The row of the inverse goes into the basis of the atomic orbitals, once for all of a walker's points.
        ratios = [
            np.einsum("w...a,wa->w...", own.reshape(shape), duals[:, run] @ block.T)
            for own, run, block in zip(aos, self._runs(spin), blocks, strict=True)
        ]
        return sum(ratios[1:], ratios[0]), (aos, _Deferred(aos, blocks))

    def testvalue_many(self, e: _Array, epos: Any, mask: Any = None) -> _Array:
        """The ratio for each of the electrons `e` in turn at `epos`, as (walkers, electrons)."""
        aos, expansion = self._aos(self._gtoval, epos, mask), self._sum
        orbitals = [_molecular(aos, self._blocks(spin)) for spin in (0, 1)]
        walkers = None if mask is None else np.flatnonzero(mask)
        ratios: _Array = np.empty((len(orbitals[0]), len(e)), self.dtype)
        for i, (spin, row) in enumerate(map(self._locate, e)):
            ratios[:, i] = expansion.ratios(spin, row, orbitals[spin], walkers)
        return ratios

    # ---- Parameters

    def pgradient(self) -> dict[str, _Array]:
        """The derivative of the wave function by each parameter, over its value. It is zero where that value is."""
        expansion = self._sum
        gradients, on_node = {"det_coeff": expansion.log_derivatives()}, expansion.slogpsi().sign == 0
        for spin, name in enumerate(_NAMES):
            shape = (len(expansion), self._nelec[spin], self.parameters[name].shape[1])
            duals = np.empty(shape, expansion.dtype)
            for row in range(self._nelec[spin]):
                expansion.inverse_row(spin, row, out=duals[:, row])
            duals[on_node] = 0
            aos = np.ascontiguousarray(self._aovals[:, :, self._electrons(spin)]).swapaxes(2, 3)
            parts = [own @ duals[:, :, run] for own, run in zip(aos, self._runs(spin), strict=True)]
            gradients[name] = np.concatenate(parts, axis=2)
        return {name: gradient for name, gradient in gradients.items() if gradient.size}
