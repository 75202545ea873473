"""The models that tableaus can serve, and their parameters as a lattice takes them."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import netket as nk
import numpy as np
from jax import Array
from numpy.typing import NDArray

from fermidet.netket._amplitudes import blocks_of, log_determinant, log_pfaffian
from fermidet.netket._fallback import fall_back

Slater2nd = nk.models.Slater2nd


class _WithJastrow(nn.Module):
    hilbert: nk.hilbert.SpinOrbitalFermions
    """The space, with a fixed number of fermions."""
    graph: nk.graph.AbstractGraph | None = None
    """The sites. Without it there is v[0] alone."""
    d_max: int = 1
    """The largest d on that graph."""

    def __post_init__(self) -> None:
        if self.graph is not None and self.graph.n_nodes != self.hilbert.n_orbitals:
            raise ValueError(f"`graph` has {self.graph.n_nodes} nodes, and must have {self.hilbert.n_orbitals}")
        if self.d_max < 0:
            raise ValueError(f"`d_max` is {self.d_max}, and must not be negative")
        super().__post_init__()

    def _set_up_jastrow(self, dtype: Any) -> None:
        count = 1 if self.graph is None else self.d_max + 1
        self.jastrow = self.param("jastrow", nn.initializers.zeros, (count,), dtype).real

    def _shells(self) -> Array:
        """(distances, sites, sites): whether two sites are that far apart."""
        distances: NDArray[Any] = 1 - np.eye(self.hilbert.n_orbitals, dtype=np.int8)
        if self.graph is not None:
            distances = np.asarray(self.graph.distances(), np.float32)
        return (jnp.asarray(distances) == jnp.arange(len(self.jastrow))[:, None, None]).astype(self.jastrow.dtype)

    def jastrow_matrix(self) -> Array:
        """The factor as `fermidet.Lattice` takes it."""
        between_sites = -jnp.sum(self.jastrow[:, None, None] * self._shells(), axis=0)
        spins = self.hilbert.n_spin_subsectors
        return jnp.where(jnp.eye(self.hilbert.size, dtype=bool), 0, jnp.tile(between_sites, (spins, spins)))

    def _log_jastrow(self, x: Array) -> Any:
        shape = (*x.shape[:-1], self.hilbert.n_spin_subsectors, self.hilbert.n_orbitals)
        on_site = jnp.sum(x.reshape(shape), axis=-2, dtype=self.jastrow.dtype)
        pairs = jnp.sum(on_site * (on_site - 1), axis=-1, keepdims=True)
        if len(self.jastrow) > 1:
            around = jnp.einsum("...i,dij->...dj", on_site, self._shells()[1:], precision="highest")
            pairs = jnp.concatenate([pairs, jnp.sum(around * on_site[..., None, :], axis=-1)], axis=-1)
        return -jnp.sum(pairs * self.jastrow, axis=-1) / 2


class JastrowSlater(_WithJastrow):
    """`netket.models.Slater2nd`, times `exp(-v[d])` for each pair of particles whose sites are d edges apart.

    So v[0], for two particles on one site, is Gutzwiller's factor. The parameters are those of the determinant, under
    "slater", and v, under "jastrow". It starts at zero, and only its real part counts: it has the orbitals' type,
    because some of NetKet's drivers take no mix of real and complex parameters.
    """

    __module__ = "fermidet.netket"

    generalized: bool = False
    """As for `Slater2nd`, like the rest."""
    restricted: bool = True
    kernel_init: Any = Slater2nd.kernel_init
    param_dtype: Any = float

    def setup(self) -> None:
        self.slater = Slater2nd(self.hilbert, self.generalized, self.restricted, self.kernel_init, self.param_dtype)
        self._set_up_jastrow(self.param_dtype)

    def __call__(self, x: Array) -> Any:
        """The logarithms of the amplitudes of the configurations (..., M)."""
        return log_determinant(self.slater, x) + self._log_jastrow(x)


class JastrowPfaffian(_WithJastrow):
    """The Pfaffian of a skew pairing matrix at the occupied modes, times the factor of `JastrowSlater`.

    The parameters are the entries above the diagonal, by rows, under "pairing", and v, under "jastrow".
    """

    __module__ = "fermidet.netket"

    kernel_init: Any = Slater2nd.kernel_init
    """Makes an M x M matrix, whose entries above the diagonal count."""
    param_dtype: Any = float

    def __post_init__(self) -> None:
        if self.hilbert.n_fermions is None or self.hilbert.n_fermions % 2:
            raise ValueError(f"`hilbert` has {self.hilbert.n_fermions} fermions, and must have a fixed, even number")
        super().__post_init__()

    def setup(self) -> None:
        shape, above = (self.hilbert.size,) * 2, np.triu_indices(self.hilbert.size, 1)
        entries = self.param("pairing", lambda key: self.kernel_init(key, shape, self.param_dtype)[above])
        upper = jnp.zeros(shape, entries.dtype).at[above].set(entries)
        self.pairing = upper - upper.T
        self._set_up_jastrow(self.param_dtype)

    def __call__(self, x: Array) -> Any:
        """The logarithms of the amplitudes of the configurations (..., M)."""
        return log_pfaffian(self.pairing, self.hilbert.n_fermions, x) + self._log_jastrow(x)


def _parameters(model: Any) -> dict[str, Any]:
    if type(model) is Slater2nd:
        return {"orbitals": blocks_of(model)}
    if type(model) is JastrowSlater:
        return {"orbitals": blocks_of(model.slater), "jastrow": model.jastrow_matrix()}
    return {"pairing": model.pairing, "jastrow": model.jastrow_matrix()}


@dataclasses.dataclass(frozen=True)
class Served:
    """A model that tableaus can serve. It stands in for the model, and for its `apply`."""

    model: Any

    def apply(self, variables: Any, x: Array, **options: Any) -> Any:
        method = log_determinant if type(self.model) is Slater2nd else None
        return self.model.apply(variables, x, method=method, **options)

    __call__ = apply

    @property
    def particles(self) -> int | None:
        """That argument of `lattice_walk` and `lattice_ratios`."""
        return self.model.hilbert.n_fermions if type(self.model) is JastrowPfaffian else None

    def parameters(self, variables: Any) -> Any:
        """Their keyword arguments that are arrays."""
        return self.model.apply(variables, method=_parameters)


def serve(model: Any) -> Served | None:
    # A subclass may compute anything.
    if type(model) in (Slater2nd, JastrowSlater, JastrowPfaffian):
        return Served(model)
    fall_back(f"a model of type {type(model).__name__}")
    return None
