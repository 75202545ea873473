"""NetKet's Monte Carlo state, with local values from tableaus and with fermidet's derivatives."""

import functools
from typing import Any

import flax.serialization
import jax
import netket as nk
from jax import Array
from netket.vqs.mc import check_hilbert, get_local_kernel, get_local_kernel_arguments, kernels
from netket.vqs.mc.mc_state.state import deserialize_MCState, serialize_MCState

from fermidet.netket._fallback import fall_back
from fermidet.netket._models import Served, serve
from fermidet.netket._operators import read
from fermidet.netket._terms import Terms, local_values


class MCState(nk.vqs.MCState):
    """Stands in for `netket.vqs.MCState`, with the same arguments, methods and checkpoints.

    It works with any sampler, though only `MetropolisFermionHop` from here makes the sampling fast too.
    """

    __module__ = "fermidet.netket"
    _apply_fun: Any

    def __init__(self, sampler: nk.sampler.Sampler, model: Any = None, **kwargs: Any) -> None:
        super().__init__(sampler, model, **kwargs)
        self._apply_fun = serve(self._model) or self._apply_fun


# Flax looks up the exact type.
flax.serialization.register_serialization_state(MCState, serialize_MCState, deserialize_MCState)


def _as_netket_does(log_psi: Any, chunk_size: int | None, variables: Any, x: Array, operator: Any) -> Any:
    if chunk_size is None:
        return kernels.local_value_kernel_jax(log_psi, variables, x, operator)
    return kernels.local_value_kernel_jax_chunked(log_psi, variables, x, operator, chunk_size=chunk_size)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _from_tableaus(
    served: Served, chunk_size: int | None, variables: Any, x: Array, terms: Terms, operator: Any
) -> Any:
    values = functools.partial(local_values, particles=served.particles)
    in_chunks = nk.jax.apply_chunked(values, in_axes=(None, 0, None), chunk_size=chunk_size)
    return in_chunks(terms, x, served.parameters(variables))


@_from_tableaus.defjvp
def _derivative(served: Served, chunk_size: int | None, primals: Any, tangents: Any) -> Any:
    fall_back("the derivatives of local values")
    variables, x, _, operator = primals
    return jax.jvp(lambda own: _as_netket_does(served, chunk_size, own, x, operator), (variables,), tangents[:1])


@functools.partial(jax.jit, static_argnames=("log_psi", "chunk_size"))
def _jitted(log_psi: Served, variables: Any, x: Array, arguments: Any, chunk_size: int | None) -> Any:
    values = _from_tableaus(log_psi, chunk_size, variables, x.reshape(-1, x.shape[-1]), *arguments)
    return values.reshape(x.shape[:-1])


def _kernel(log_psi: Any, variables: Any, x: Array, arguments: Any, *, chunk_size: int | None = None) -> Any:
    if isinstance(log_psi, Served):
        return _jitted(log_psi, variables, x, arguments, chunk_size)
    # To differentiate local values, NetKet wraps the model in a function of its own, which could compute anything.
    fall_back("the derivatives of local values")
    return _as_netket_does(log_psi, chunk_size, variables, x, arguments[1])


def _reading(state: MCState, operator: Any) -> tuple[Terms, Any] | None:
    return read(operator) if isinstance(state._apply_fun, Served) else None


# These come before NetKet's own methods, which name a wider state but a narrower operator, and hand on to them.


@get_local_kernel_arguments.dispatch(precedence=1)
def _arguments_for(state: MCState, operator: nk.operator.AbstractOperator) -> Any:
    reading = _reading(state, operator)
    if reading is None:
        return get_local_kernel_arguments.invoke(nk.vqs.MCState, type(operator))(state, operator)
    check_hilbert(state.hilbert, operator.hilbert)
    return state.samples, reading


@get_local_kernel.dispatch(precedence=1)
def _kernel_for(state: MCState, operator: nk.operator.AbstractOperator) -> Any:
    if _reading(state, operator) is None:
        return get_local_kernel.invoke(nk.vqs.MCState, type(operator))(state, operator)
    return _kernel


@get_local_kernel.dispatch(precedence=1)
def _chunked_kernel_for(state: MCState, operator: nk.operator.AbstractOperator, chunk_size: int) -> Any:
    if _reading(state, operator) is None:
        return get_local_kernel.invoke(nk.vqs.MCState, type(operator), int)(state, operator, chunk_size)
    return _kernel
