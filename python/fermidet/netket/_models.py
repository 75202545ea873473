"""The models that tableaus can serve: their parameters as a lattice takes them, and their amplitudes."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import netket as nk
import numpy as np
from jax import Array
from numpy.typing import NDArray

from fermidet._xla import DETERMINANTS
from fermidet.jax import slogdet
from fermidet.netket._fallback import fall_back

Slater2nd = nk.models.Slater2nd


def _blocks(slater: Any) -> list[Array]:
    return [slater.orbitals] if slater.generalized else list(slater.orbitals)


def _select(orbitals: Array, x: Array) -> tuple[Array, Array, Array]:
    """The matrices of the occupied rows, the row of each mode, and whether the number of particles is right."""
    modes, particles = orbitals.shape
    rows = jnp.cumsum(x, axis=-1, dtype=np.int32) - 1

    def list_modes(places: Array) -> Array:
        return jnp.zeros(particles, np.int32).at[places].set(np.arange(modes, dtype=np.int32), mode="drop")

    listed = jnp.vectorize(list_modes, signature="(m)->(n)")(jnp.where(x, rows, particles))
    return orbitals.at[listed].get(mode="promise_in_bounds"), rows, rows[..., -1] == particles - 1


def _logarithm(sign: Array, logabsdet: Array, inside: Array) -> Array:
    return jnp.where(inside, logabsdet + jnp.log(sign.astype(jnp.result_type(sign, np.complex64))), -jnp.inf).sum(-1)


@jax.custom_jvp
def _log_product(orbitals: Array, x: Array) -> Array:
    """The logarithm of the product of the determinants of the spins that share these orbitals. x is (..., spins, M)."""
    matrices, _, inside = _select(orbitals, x)
    return _logarithm(*slogdet(matrices), inside)


@_log_product.defjvp
def _log_product_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    """One dense row of derivatives for each sample. An iterative solver then needs no gather and no scatter."""
    orbitals, x = primals
    matrices, rows, inside = _select(orbitals, x)
    dual, sign, logabsdet = DETERMINANTS.factor_p.bind(matrices, strict=False)
    by_mode = jnp.take_along_axis(dual, rows[..., None], axis=-2, mode="clip")
    counted = jnp.where((x & inside[..., None])[..., None], by_mode, 0)
    derivatives = jax.lax.optimization_barrier(sum(jnp.unstack(counted, axis=-3)))  # or each use repeats the sum
    value = _logarithm(sign, logabsdet, inside)
    return value, jnp.tensordot(derivatives, tangents[0], 2, precision="highest").astype(value.dtype)


def _log_determinant(slater: Any, x: Array) -> Any:
    """What `Slater2nd` computes, from fermidet's factorisation and with its derivatives."""
    if x.shape[-1] != slater.hilbert.size:
        raise ValueError(f"the samples have shape {x.shape}, and must have (..., {slater.hilbert.size})")
    blocks = _blocks(slater)
    # NetKet maps over batches of one. Without that axis, XLA sees that they repeat the whole batch's factorisations.
    samples = [length for length in x.shape[:-1] if length != 1]
    by_spin = jnp.not_equal(x, 0).reshape(*samples, len(blocks), len(blocks[0]))
    parts = [(block, by_spin[..., s : s + 1, :]) for s, block in enumerate(blocks)]
    if slater.restricted:
        parts = [(blocks[0], by_spin)]
    empty = jnp.zeros(samples, jnp.result_type(*blocks, np.complex64))
    return sum((_log_product(*part) for part in parts if part[0].size), empty).reshape(x.shape[:-1])


class JastrowSlater(nn.Module):
    """`netket.models.Slater2nd`, times `exp(-v[d])` for each pair of particles whose sites are d edges apart.

    So v[0], for two particles on one site, is Gutzwiller's factor. The parameters are those of the determinant, under
    "slater", and v, under "jastrow". It starts at zero, and only its real part counts: it has the orbitals' type,
    because some of NetKet's drivers take no mix of real and complex parameters.
    """

    __module__ = "fermidet.netket"

    hilbert: nk.hilbert.SpinOrbitalFermions
    """The space, with a fixed number of fermions."""
    graph: nk.graph.AbstractGraph | None = None
    """The sites. Without it there is v[0] alone."""
    d_max: int = 1
    """The largest d on that graph."""
    generalized: bool = False
    """As for `Slater2nd`, like the rest."""
    restricted: bool = True
    kernel_init: Any = Slater2nd.kernel_init
    param_dtype: Any = float

    def __post_init__(self) -> None:
        if self.graph is not None and self.graph.n_nodes != self.hilbert.n_orbitals:
            raise ValueError(f"`graph` has {self.graph.n_nodes} nodes, and must have {self.hilbert.n_orbitals}")
        if self.d_max < 0:
            raise ValueError(f"`d_max` is {self.d_max}, and must not be negative")
        super().__post_init__()

    def setup(self) -> None:
        self.slater = Slater2nd(self.hilbert, self.generalized, self.restricted, self.kernel_init, self.param_dtype)
        count = 1 if self.graph is None else self.d_max + 1
        self.jastrow = self.param("jastrow", nn.initializers.zeros, (count,), self.param_dtype).real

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

    def __call__(self, x: Array) -> Any:
        """The logarithms of the amplitudes of the configurations (..., M)."""
        determinant = _log_determinant(self.slater, x)
        shape = (*x.shape[:-1], self.hilbert.n_spin_subsectors, self.hilbert.n_orbitals)
        on_site = jnp.sum(x.reshape(shape), axis=-2, dtype=self.jastrow.dtype)
        pairs = jnp.sum(on_site * (on_site - 1), axis=-1, keepdims=True)
        if len(self.jastrow) > 1:
            around = jnp.einsum("...i,dij->...dj", on_site, self._shells()[1:], precision="highest")
            pairs = jnp.concatenate([pairs, jnp.sum(around * on_site[..., None, :], axis=-1)], axis=-1)
        return determinant - jnp.sum(pairs * self.jastrow, axis=-1) / 2


def _parameters(model: Any) -> dict[str, Any]:
    if type(model) is Slater2nd:
        return {"orbitals": _blocks(model)}
    return {"orbitals": _blocks(model.slater), "jastrow": model.jastrow_matrix()}


@dataclasses.dataclass(frozen=True)
class Served:
    """A model that tableaus can serve. It stands in for the model, and for its `apply`."""

    model: Any

    def apply(self, variables: Any, x: Array, **options: Any) -> Any:
        method = _log_determinant if type(self.model) is Slater2nd else None
        return self.model.apply(variables, x, method=method, **options)

    __call__ = apply

    def parameters(self, variables: Any) -> Any:
        """The keyword arguments for `lattice_walk` and `lattice_ratios`."""
        return self.model.apply(variables, method=_parameters)


def serve(model: Any) -> Served | None:
    # A subclass may compute anything.
    if type(model) in (Slater2nd, JastrowSlater):
        return Served(model)
    fall_back(f"a model of type {type(model).__name__}")
    return None
