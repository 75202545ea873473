"""`slogdet` and `inv` that stand in for those of `torch.linalg`.

They have derivatives of any order, in forward and reverse mode, all from one factorisation, and they work under
`torch.func` and `torch.compile`.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._C import _functorch
from torch.autograd import forward_ad

import fermidet

__all__ = ["inv", "slogdet"]

_TYPES = (torch.float32, torch.float64, torch.complex64, torch.complex128)

# ---- Operators, which the compiler traces as single nodes. The *dual* is the transposed inverse.

_library = torch.library.Library("fermidet", "DEF")
_library.define("_slogdet(Tensor a) -> (Tensor, Tensor)")
_library.define("_factor(Tensor a, bool check) -> (Tensor, Tensor, Tensor)")


def _run_slogdet(a: Tensor) -> tuple[Tensor, ...]:
    return tuple(fermidet.slogdet(a.detach()))


def _run_factor(a: Tensor, check: bool) -> tuple[Tensor, ...]:
    try:
        return fermidet.invert(a.detach(), transpose=True, check=check)[:3]
    except fermidet.SingularMatrixError as error:
        raise torch.linalg.LinAlgError(str(error)) from error


torch.library.register_kernel("fermidet::_slogdet", None, _run_slogdet, lib=_library)
torch.library.register_kernel("fermidet::_factor", None, _run_factor, lib=_library)


@torch.library.register_fake("fermidet::_slogdet", lib=_library)
def _trace_slogdet(a: Tensor) -> tuple[Tensor, ...]:
    return a.new_empty(a.shape[:-2]), a.new_empty(a.shape[:-2], dtype=a.dtype.to_real())


@torch.library.register_fake("fermidet::_factor", lib=_library)
def _trace_factor(a: Tensor, check: bool) -> tuple[Tensor, ...]:
    return a.new_empty(a.shape), *_trace_slogdet(a)


def _is_untraced(a: Tensor) -> bool:
    """Whether nothing needs to see an operator. The way through PyTorch's dispatcher costs more than a small call."""
    traced = (
        torch._C._len_torch_dispatch_stack() or torch._C._is_torch_function_mode_enabled() or torch._C._is_tracing()
    )
    return type(a) in (Tensor, torch.nn.Parameter) and not a.is_meta and not traced


# ---- Derivatives


class _Factor(torch.autograd.Function):
    """The dual, sign and logabsdet. Its derivatives use only its results, so further ones lead back here."""

    @staticmethod
    def forward(a: Tensor, check: bool) -> Any:
        return torch.ops.fermidet._factor(a, check)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        dual, sign, _ = output
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(dual, sign)
        ctx.save_for_forward(dual, sign)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, None]:
        dual, sign = ctx.saved_tensors
        of_dual, of_sign, weight = gradients
        if sign.is_complex():
            dual = dual.conj()
            if of_sign is not None:
                of_phase = 1j * (of_sign * sign.conj()).imag
                weight = of_phase if weight is None else weight + of_phase
        gradient = None if weight is None else weight[..., None, None] * dual
        if of_dual is None:
            return gradient, None
        through_dual = dual @ of_dual.mT @ dual
        return (-through_dual if gradient is None else gradient - through_dual), None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> tuple[Tensor, Tensor, Tensor]:
        dual, sign = ctx.saved_tensors
        # PyTorch turns forward mode off in here, which would make a forward derivative of this one silently zero.
        with forward_ad._set_fwd_grad_enabled(True):
            trace = (dual * tangents[0]).sum((-2, -1))
            of_sign = 1j * sign * trace.imag if sign.is_complex() else torch.zeros_like(sign)
            return -(dual @ tangents[0].mT @ dual), of_sign, trace.real.clone()

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int, ...], *arguments: Any) -> Any:
        a, check = arguments
        return _factor(a.movedim(in_dims[0], 0), check), (0, 0, 0)


class _PlainFactor(_Factor):
    """The same without `setup_context`, which only `torch.func` needs and which doubles the cost of a small call."""

    setup_context = torch.autograd.Function.setup_context

    @staticmethod
    def forward(ctx: Any, a: Tensor, check: bool) -> Any:  # type: ignore[override]
        output = (_run_factor if _is_untraced(a) else _Factor.forward)(a, check)
        _Factor.setup_context(ctx, (a, check), output)
        return output


class _Slogdet(torch.autograd.Function):
    """The determinant alone, for a third of the work, where no derivative can be asked for. It is here for `vmap`."""

    @staticmethod
    def forward(a: Tensor) -> Any:
        return torch.ops.fermidet._slogdet(a)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        pass

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int, ...], *arguments: Any) -> Any:
        return _slogdet(arguments[0].movedim(in_dims[0], 0)), (0, 0)


# Dynamo cannot look into a function that has its own `jvp`. The tracer behind it can.
@torch.compiler.allow_in_graph
def _factor(a: Tensor, check: bool) -> Any:
    return (_Factor if _functorch.get_interpreter_stack() else _PlainFactor).apply(a, check)


@torch.compiler.allow_in_graph
def _slogdet(a: Tensor) -> Any:
    # Inside a transform of torch.func, a tensor does not show that an outer one tracks it.
    transforms = {interpreter.key() for interpreter in _functorch.get_interpreter_stack() or ()}
    transformed = transforms - {_functorch.TransformType.Vmap}
    if transformed or (a.requires_grad and torch.is_grad_enabled()) or forward_ad._current_level >= 0:
        return _factor(a, False)[1:]
    if transforms:
        return _Slogdet.apply(a)
    return _run_slogdet(a) if _is_untraced(a) else torch.ops.fermidet._slogdet(a.detach())


# ---- The interface


class _SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


def _check(a: Tensor) -> None:
    if not isinstance(a, Tensor):
        raise TypeError(f"`A` is a {type(a).__name__}, and must be a tensor")
    if a.dtype not in _TYPES:
        raise TypeError(f"`A` has type {a.dtype}, and must be float32, float64, complex64 or complex128")
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError(f"`A` has shape {tuple(a.shape)}, and must be square: (..., n, n)")


def slogdet(A: Tensor) -> _SlogdetResult:
    """The named pair `(sign, logabsdet)` of each matrix of `A`, (..., n, n). It never waits for the device.

    A singular matrix has 0 and -inf, and NaN for its derivatives.
    """
    _check(A)
    return _SlogdetResult(*_slogdet(A))


def inv(A: Tensor, *, check: bool = True) -> Tensor:
    """The inverse of each matrix of `A`, (..., n, n).

    Args:
        A: the matrices.
        check: raise `torch.linalg.LinAlgError` for one that is singular or not finite, which waits for the device as
            `torch.linalg.inv` does. If False, the inverse of such a matrix is NaN.
    """
    _check(A)
    dual: Tensor = _factor(A, check)[0]
    return dual.mT
