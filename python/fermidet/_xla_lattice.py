"""Walks and ratios on a lattice as JAX's primitives. binding/lattice/xla.cpp answers them.

All of a primitive's arrays start with `outer` axes, along which `vmap` varies the parameters. The walkers' arrays,
which come first, go on with an axis of sweeps, any number of axes of walkers, and one of entries.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import ad, batching, mlir
from jax.typing import ArrayLike

from fermidet import _native
from fermidet._ffi import inexact, lower_call
from fermidet._lattice import blocks_of, check_one_of
from fermidet._state import size_option, tolerance_option


class WalkResult(NamedTuple):
    """Where walkers have got to. All but `info` have the leading axes of `choices`."""

    occupied: Array
    """The configurations, in the type in which they were given."""
    accepted: Array
    """How many steps were taken."""
    applied: Array
    """At how many steps the move applied."""
    sign: Array
    """The sign of the amplitude, which is 0 on a node."""
    logabspsi: Array
    """The logarithm of its size."""
    info: Array
    """`Lattice.info` at the end."""


# ---- Lowering. XLA shards a call only along axes that all of its arrays have. So each axis of walkers is cut into as
# many pieces as there may be devices along it, and every piece gets the parameters.


def _shaped_like(value: Any, shape: Sequence[int]) -> Any:
    return ir.RankedTensorType.get(list(shape), ir.RankedTensorType(value.type).element_type)


def _rearranged(value: Any, split: Sequence[int], order: Sequence[int], shape: Sequence[int]) -> Any:
    value = stablehlo.reshape(_shaped_like(value, split), value)
    value = stablehlo.transpose(value, ir.DenseI64ArrayAttr.get(list(order)))
    return stablehlo.reshape(_shaped_like(value, shape), value)


def _lower(work: str, own: int, context: Any, *operands: Any, outer: int, options: tuple[float, ...]) -> Any:
    first = context.avals_in[0].shape
    front, walkers = first[:outer], first[outer + 1 : -1]
    devices = getattr(context.module_context.axis_context, "num_devices", 1)
    pieces = [math.gcd(length, devices) for length in walkers]
    lengths = [length // count for length, count in zip(walkers, pieces, strict=True)]
    cut = [length for pair in zip(pieces, lengths, strict=True) for length in pair]
    last = outer + 1 + len(cut)
    order = [*range(outer), *range(outer + 1, last, 2), outer, *range(outer + 2, last, 2), last]

    def split(array: Any) -> list[int]:
        return [*front, array.shape[outer], *cut, array.shape[-1]]

    def grouped(array: Any) -> Any:
        shape = (*front, *pieces, array.shape[outer], math.prod(lengths), array.shape[-1])
        return jax.core.ShapedArray(shape, array.dtype)

    types, values = [], []
    for i, (array, value) in enumerate(zip(context.avals_in, operands, strict=True)):
        if i < own:
            types.append(grouped(array))
            values.append(_rearranged(value, split(array), order, types[-1].shape))
        else:
            types.append(jax.core.ShapedArray((*front, *pieces, *array.shape[outer:]), array.dtype))
            kept = ir.DenseI64ArrayAttr.get([*range(outer), *range(outer + len(pieces), types[-1].ndim)])
            values.append(stablehlo.broadcast_in_dim(_shaped_like(value, types[-1].shape), value, kept))
    inner = context.replace(avals_in=types, avals_out=[grouped(array) for array in context.avals_out])
    results = lower_call(inner, work, outer + len(pieces), values, options)
    back = np.argsort(order).tolist()
    return [
        _rearranged(value, [split(array)[axis] for axis in order], back, array.shape)
        for array, value in zip(context.avals_out, results, strict=True)
    ]


# ---- The primitives


def _batch(
    primitive: Primitive, own: int, operands: Sequence[Array], axes: Sequence[int | None], *, outer: int, **rest: Any
) -> tuple[Any, list[int]]:
    size = next(x.shape[axis] for x, axis in zip(operands, axes, strict=True) if axis is not None)
    shared = all(axis is None for axis in axes[own:])
    place = outer + 1 if shared else 0

    def placed(x: Array, axis: int | None) -> Array:
        if axis is not None:
            return jnp.moveaxis(x, axis, place)
        return jnp.broadcast_to(jnp.expand_dims(x, place), (*x.shape[:place], size, *x.shape[place:]))

    moved = own if shared else len(operands)
    arrays = *map(placed, operands[:moved], axes[:moved]), *operands[moved:]
    results = primitive.bind(*arrays, outer=outer + (not shared), **rest)
    return results, [place] * len(results)


def _primitive(work: str, own: int, types: Callable[..., list[Any]]) -> Primitive:
    """`own` of the operands are the walkers'."""
    primitive = Primitive(f"fermidet_{work}")
    primitive.multiple_results = True
    primitive.def_abstract_eval(types)
    jitted = jax.jit(
        lambda *operands, **static: primitive.bind(*operands, **static), static_argnames=("outer", "options")
    )

    def run(*operands: Array, **static: Any) -> Any:
        with jax.disable_jit(False):
            return jitted(*operands, **static)

    def refuse_derivative(*arguments: Any, **static: Any) -> NoReturn:
        raise TypeError(f"{work} has no derivatives: use jax.lax.stop_gradient on its arguments")

    primitive.def_impl(run)
    mlir.register_lowering(primitive, functools.partial(_lower, work, own))
    batching.primitive_batchers[primitive] = functools.partial(_batch, primitive, own)
    ad.primitive_jvps[primitive] = refuse_derivative
    return primitive


def _each(occupied: Any, outer: int, sweeps: int, entries: int, dtype: Any) -> Any:
    """The type of a result, which lies and varies over a mesh as the walkers do."""
    shape = (*occupied.shape[:outer], sweeps, *occupied.shape[outer + 1 : -1], entries)
    spec = jax.sharding.PartitionSpec(*tuple(occupied.sharding.spec)[: occupied.ndim - 1], None)
    return occupied.update(
        shape=shape, dtype=np.dtype(dtype), sharding=occupied.sharding.update(spec=spec), weak_type=False
    )


def _walk_types(occupied: Any, choices: Any, *others: Any, outer: int, options: Any) -> list[Any]:
    of_sweeps = functools.partial(_each, occupied, outer, choices.shape[outer])
    dtype = others[-1].dtype
    numbers = [of_sweeps(1, own) for own in (np.int32, np.int32, dtype, np.finfo(dtype).dtype)]
    scratch, info = (_each(occupied, outer, 1, entries, np.int32) for entries in (6, 1))  # room for three doubles
    return [of_sweeps(occupied.shape[-1], occupied.dtype), *numbers, scratch, info]


def _ratio_types(occupied: Any, moves: Any, *others: Any, outer: int, options: Any) -> list[Any]:
    return [_each(occupied, outer, 1, moves.shape[-3], others[-1].dtype), _each(occupied, outer, 1, 1, np.int32)]


_walk_p = _primitive("lattice_walk", 3, _walk_types)
_ratios_p = _primitive("lattice_ratios", 1, _ratio_types)


def _varying_with(occupied: Array, others: Sequence[Array]) -> Array:
    """Under `shard_map`, the results vary between devices if any operand does."""
    for other in others:
        occupied = jnp.where(jnp.zeros_like(other, bool, shape=()), occupied, occupied)
    return occupied


@functools.partial(jax.jit, static_argnums=0)
def _jitted_walk(options: tuple[float, ...], occupied: Array, choices: Array, thresholds: Array, *shared: Array) -> Any:
    in_sweeps = choices.ndim > occupied.ndim
    steps = [x if in_sweeps else x[None] for x in (choices, thresholds)]
    occupied = _varying_with(occupied, [*steps, *shared])
    ends, *numbers, _, info = _walk_p.bind(occupied[None], *steps, *shared, outer=0, options=options)
    results = ends, *(x[..., 0] for x in numbers)
    return WalkResult._make([*(x if in_sweeps else x[0] for x in results), info[0, ..., 0]])


@functools.partial(jax.jit, static_argnums=0)
def _jitted_ratios(options: tuple[float, ...], occupied: Array, *shared: Array) -> Array:
    ratios, info = _ratios_p.bind(_varying_with(occupied, shared)[None], *shared, outer=0, options=options)
    return jnp.where(info[0] == 0, ratios[0], jnp.nan)


# ---- The arguments


def _indices(argument: ArrayLike, name: str) -> Array:
    array = jnp.asarray(argument)
    if array.size and not jnp.issubdtype(array.dtype, jnp.integer):
        raise TypeError(f"`{name}` has type {array.dtype}, and must be of an integer type")
    if array.dtype in (np.int32, np.int64):
        return array
    if array.dtype in (np.uint32, np.uint64):  # which could wrap round to padding
        array = jnp.minimum(array, np.iinfo(np.int32).max)
    return array.astype(np.int32)


def _real(argument: ArrayLike, name: str) -> Array:
    array = inexact(argument, name)
    if jnp.iscomplexobj(array):
        raise TypeError(f"`{name}` has type {array.dtype}, and must be real")
    return array


def _blocks(orbitals: Any, pairing: ArrayLike | None, particles: int | None) -> list[Array]:
    check_one_of(orbitals, pairing)
    if (pairing is None) != (particles is None):
        raise TypeError("`particles` must be given with `pairing`, and only with it")
    if pairing is not None:
        pairing = inexact(pairing, "pairing")
        if pairing.ndim != 2 or pairing.shape[0] != pairing.shape[1]:
            raise ValueError(f"`pairing` has shape {pairing.shape}, and must have (modes, modes)")
        return [pairing]
    blocks = [inexact(block, "orbitals") for block in blocks_of(orbitals)]
    for block in blocks:
        if block.ndim != 2 or block.shape[1] > block.shape[0]:
            wanted = "(modes, particles), with no more particles than modes, or be a list of such blocks"
            raise ValueError(f"`orbitals` has shape {block.shape}, and must have {wanted}")
    return blocks


def _options(jastrow: object, particles: int | None, delay: int | None, tolerance: float | None) -> tuple[float, ...]:
    """They travel as doubles. Past 2**31, neither integer changes its meaning."""
    paired = -1 if particles is None else min(size_option("particles", particles, 0), 2**31)
    return jastrow is not None, paired, min(size_option("delay", delay, 1), 2**31), tolerance_option(tolerance)


def _arguments(occupied: ArrayLike, moves: ArrayLike, blocks: list[Array], jastrow: ArrayLike | None) -> list[Array]:
    """The configurations, and what they share."""
    modes, dtype = sum(map(len, blocks)), jnp.result_type(*(block.dtype for block in blocks))
    if modes > _native.MAX_MODES:
        raise ValueError(f"the lattice has {modes} modes, and must have at most {_native.MAX_MODES}")

    occupied = jnp.asarray(occupied)
    if occupied.shape[-1:] != (modes,):
        raise ValueError(f"`occupied` has shape {occupied.shape}, and must have (..., {modes})")
    if jnp.issubdtype(occupied.dtype, jnp.inexact):
        occupied = _real(occupied if occupied.dtype.itemsize >= 4 else occupied.astype(np.float32), "occupied")

    moves = _indices(moves, "moves")
    if moves.ndim not in (2, 3) or moves.shape[-1] != 2:
        raise ValueError(f"`moves` has shape {moves.shape}, and must have (K, k, 2) or (K, 2)")

    pairs = [] if jastrow is None else [_real(jastrow, "jastrow")]
    if pairs and pairs[0].shape != (modes, modes):
        raise ValueError(f"`jastrow` has shape {pairs[0].shape}, and must have {(modes, modes)}")
    return [occupied, moves if moves.ndim == 3 else moves[:, None], *pairs, *(x.astype(dtype) for x in blocks)]


def lattice_walk(
    occupied: ArrayLike,
    moves: ArrayLike,
    choices: ArrayLike,
    thresholds: ArrayLike,
    *,
    orbitals: ArrayLike | Sequence[ArrayLike] | None = None,
    pairing: ArrayLike | None = None,
    particles: int | None = None,
    jastrow: ArrayLike | None = None,
    power: float = 2,
    delay: int | None = None,
    tolerance: float | None = None,
) -> WalkResult:
    """`fermidet.Lattice.walk` as a pure function, which builds the tableaus, walks, and returns arrays.

    Building costs about as much as a sweep. To take many samples for one build, give `choices` and `thresholds` one
    more leading axis: the walk goes through them in turn, and the results have that axis too, as those of a scan do.

    Wrong contents of an array raise `jax.errors.JaxRuntimeError`, with the cause, when the call runs.

    Args:
        occupied: (..., M): booleans, or integers or floats that are 0 or 1.
        moves: (K, k, 2), or (K, 2) for hops.
        choices: (..., steps) or (sweeps, ..., steps), integers from 0 to K - 1.
        thresholds: real, in the shape of `choices`.
        orbitals: (M, n), or a list of blocks over consecutive modes.
        pairing: (M, M), skew, in place of `orbitals`.
        particles: with `pairing`, how many each walker has. It is static.
        jastrow: (M, M), real and symmetric.
        power: finite and positive. It is static: to trace it, divide the thresholds by it, and give 1.
        delay: as for `Lattice`.
        tolerance: as for `Lattice`.
    """
    occupied, *shared = _arguments(occupied, moves, _blocks(orbitals, pairing, particles), jastrow)
    choices, thresholds = _indices(choices, "choices"), _real(thresholds, "thresholds")
    walkers = occupied.shape[:-1]
    if choices.ndim == 0 or walkers not in (choices.shape[:-1], choices.shape[1:-1]):
        wanted = f"the leading axes {walkers} of `occupied`, and then one of steps"
        raise ValueError(f"`choices` has shape {choices.shape}, and must have {wanted}")
    if thresholds.shape != choices.shape:
        raise ValueError(f"`thresholds` has shape {thresholds.shape}, and must have {choices.shape}")
    if not 0 < power < math.inf:
        raise ValueError(f"`power` is {power}, and must be finite and positive")
    options = *_options(jastrow, particles, delay, tolerance), float(power)
    result: WalkResult = _jitted_walk(options, occupied, choices, thresholds, *shared)
    return result


def lattice_ratios(
    occupied: ArrayLike,
    moves: ArrayLike,
    *,
    orbitals: ArrayLike | Sequence[ArrayLike] | None = None,
    pairing: ArrayLike | None = None,
    particles: int | None = None,
    jastrow: ArrayLike | None = None,
) -> Array:
    """`fermidet.Lattice.ratios` as a pure function: (..., K) for `occupied` of shape (..., M).

    The arguments and errors are those of `lattice_walk`. A configuration on a node has no ratios, and gets NaN.
    """
    arrays = _arguments(occupied, moves, _blocks(orbitals, pairing, particles), jastrow)
    ratios: Array = _jitted_ratios(_options(jastrow, particles, None, None), *arrays)
    return ratios
