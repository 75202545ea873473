"""The logarithms of determinants and Pfaffians at configurations. They are -inf at a wrong number of particles."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fermidet._xla import DETERMINANTS
from fermidet.jax import slogdet, slogpf


def blocks_of(slater: Any) -> list[Array]:
    return [slater.orbitals] if slater.generalized else list(slater.orbitals)


def _occupied_modes(x: Array, particles: int) -> tuple[Array, Array, Array]:
    """The mode of each particle, the particle of each mode, and whether the number of particles is right."""
    rows = jnp.cumsum(x, axis=-1, dtype=np.int32) - 1

    def invert(places: Array) -> Array:
        return jnp.zeros(particles, np.int32).at[places].set(np.arange(len(places), dtype=np.int32), mode="drop")

    modes = jnp.vectorize(invert, signature="(m)->(n)")(jnp.where(x, rows, particles))
    return modes, rows, rows[..., -1] == particles - 1


def _select(orbitals: Array, x: Array) -> tuple[Array, Array, Array]:
    modes, rows, inside = _occupied_modes(x, orbitals.shape[1])
    return orbitals.at[modes].get(mode="promise_in_bounds"), rows, inside


def _check_samples(x: Array, modes: int) -> None:
    if x.shape[-1] != modes:
        raise ValueError(f"the samples have shape {x.shape}, and must have (..., {modes})")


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


def log_determinant(slater: Any, x: Array) -> Any:
    """What `Slater2nd` computes, from fermidet's factorisation and with its derivatives."""
    _check_samples(x, slater.hilbert.size)
    blocks = blocks_of(slater)
    # NetKet maps over batches of one. Without that axis, XLA sees that they repeat the whole batch's factorisations.
    samples = [length for length in x.shape[:-1] if length != 1]
    by_spin = jnp.not_equal(x, 0).reshape(*samples, len(blocks), len(blocks[0]))
    parts = [(block, by_spin[..., s : s + 1, :]) for s, block in enumerate(blocks)]
    if slater.restricted:
        parts = [(blocks[0], by_spin)]
    empty = jnp.zeros(samples, jnp.result_type(*blocks, np.complex64))
    return sum((_log_product(*part) for part in parts if part[0].size), empty).reshape(x.shape[:-1])


def log_pfaffian(pairing: Array, particles: int, x: Array) -> Array:
    _check_samples(x, len(pairing))
    modes, _, inside = _occupied_modes(jnp.not_equal(x, 0)[..., None, :], particles)
    return _logarithm(*slogpf(pairing[modes[..., None], modes[..., None, :]]), inside)
