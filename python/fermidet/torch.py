"""`slogdet`, `det` and `inv` that stand in for those of `torch.linalg`, and the Pfaffians `slogpf` and `pf`.

They have derivatives of any order, in forward and reverse mode, and they work under `torch.func` and `torch.compile`.
Autocast changes none of their results.
"""

import dataclasses
import math
from typing import Any, Literal, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch._C import _functorch
from torch.autograd import forward_ad

import fermidet
from fermidet import _native
from fermidet._derivatives import Rules
from fermidet._kinds import kind_of
from fermidet._pfaffian import SKEW_PART
from fermidet._torch_products import forward_mode, matmul, weigh

__all__ = ["det", "inv", "pf", "slogdet", "slogpf"]

_TYPES = (torch.float32, torch.float64, torch.complex64, torch.complex128)

_IfBad: TypeAlias = Literal["raise", "keep", "nan"]
"""What becomes of a matrix whose `info` is not 0. "keep" leaves its dual as `fermidet.invert` gives it."""

# ---- Operators, which the compiler traces as single nodes. The *dual* is the transposed inverse. With `skew`, here
# and below, the Pfaffian of the skew part takes the determinant's place.

_library = torch.library.Library("fermidet", "DEF")
_library.define("_slogdet(Tensor a, bool skew=False) -> (Tensor, Tensor)")
_library.define("_factor(Tensor a, str if_bad, bool skew=False) -> (Tensor, Tensor, Tensor)")
_library.define("_dual_or_cofactors(Tensor a, bool skew=False) -> (Tensor, Tensor, Tensor, Tensor)")


def _run_slogdet(a: Tensor, skew: bool = False) -> tuple[Tensor, ...]:
    if skew:
        return tuple(_native.slogpf(kind_of(a, "A").place, a.detach(), SKEW_PART, None, False, None, None))
    return tuple(fermidet.slogdet(a.detach()))


def _invert(a: Tensor, check: bool, skew: bool) -> Any:
    if skew:
        return _native.skew_invert(kind_of(a, "A").place, a, SKEW_PART, True, None, check, (None,) * 4)
    return fermidet.invert(a, transpose=True, check=check)


def _run_factor(a: Tensor, if_bad: _IfBad, skew: bool = False) -> tuple[Tensor, ...]:
    try:
        dual, sign, logabsdet, info = _invert(a.detach(), if_bad == "raise", skew)
    except fermidet.SingularMatrixError as error:
        raise torch.linalg.LinAlgError(str(error)) from error
    if if_bad == "nan":
        dual.masked_fill_(info[..., None, None] != 0, math.nan)
    return dual, sign, logabsdet


def _run_dual_or_cofactors(a: Tensor, skew: bool = False) -> tuple[Tensor, ...]:
    return _native.dual_or_cofactors(kind_of(a, "A").place, a.detach(), skew)


torch.library.register_kernel("fermidet::_slogdet", None, _run_slogdet, lib=_library)
torch.library.register_kernel("fermidet::_factor", None, _run_factor, lib=_library)
torch.library.register_kernel("fermidet::_dual_or_cofactors", None, _run_dual_or_cofactors, lib=_library)


@torch.library.register_fake("fermidet::_slogdet", lib=_library)
def _trace_slogdet(a: Tensor, skew: bool = False) -> tuple[Tensor, ...]:
    return a.new_empty(a.shape[:-2]), a.new_empty(a.shape[:-2], dtype=a.dtype.to_real())


@torch.library.register_fake("fermidet::_factor", lib=_library)
def _trace_factor(a: Tensor, if_bad: _IfBad, skew: bool = False) -> tuple[Tensor, ...]:
    return a.new_empty(a.shape), *_trace_slogdet(a)


@torch.library.register_fake("fermidet::_dual_or_cofactors", lib=_library)
def _trace_dual_or_cofactors(a: Tensor, skew: bool = False) -> tuple[Tensor, ...]:
    return *_trace_factor(a, "keep"), a.new_empty(a.shape[:-2], dtype=torch.int32)


def _is_untraced(a: Tensor) -> bool:
    """Whether nothing needs to see an operator. The way through PyTorch's dispatcher costs more than a small call."""
    traced = (
        torch._C._len_torch_dispatch_stack() or torch._C._is_torch_function_mode_enabled() or torch._C._is_tracing()
    )
    return type(a) in (Tensor, torch.nn.Parameter) and not a.is_meta and not traced


# ---- Derivatives

_RULES = Rules(
    xp=torch,
    matmul=matmul,
    weigh=weigh,
    positions=lambda a: torch.arange(a.shape[-1], device=a.device),
    factor=lambda a: _factor(a, "nan", False),
)
_SKEW_RULES = dataclasses.replace(_RULES, factor=lambda a: _factor(a, "nan", True), skew=True)


class _Factor(torch.autograd.Function):
    """The dual, sign and logabsdet. Its derivatives use only its results, so further ones lead back here."""

    @staticmethod
    def forward(a: Tensor, if_bad: _IfBad, skew: bool) -> Any:
        return torch.ops.fermidet._factor(a, if_bad, skew)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        dual, sign, _ = output
        ctx.rules = _SKEW_RULES if inputs[-1] else _RULES
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(dual, sign)
        ctx.save_for_forward(dual, sign)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, None, None]:
        dual, sign = ctx.saved_tensors
        of_dual, of_sign, weight = gradients
        if sign.is_complex():
            dual = dual.conj()
            if of_sign is not None:
                of_phase = 1j * _RULES.times_sign(of_sign, sign.conj()).imag
                weight = of_phase if weight is None else weight + of_phase
        gradient = None if weight is None else weigh(ctx.rules.share(weight).to(dual.dtype)[..., None, None], dual)
        if of_dual is None:
            return gradient, None, None
        through_dual = ctx.rules.of_dual(dual, of_dual)
        return (through_dual if gradient is None else gradient + through_dual), None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> tuple[Tensor, Tensor, Tensor]:
        dual, sign = ctx.saved_tensors
        with forward_mode():
            trace = ctx.rules.of_determinant(dual, tangents[0])
            of_sign = _RULES.times_sign(1j * trace.imag, sign) if sign.is_complex() else torch.zeros_like(sign)
            return ctx.rules.of_dual(dual, tangents[0]), of_sign, trace.real.clone()

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int, ...], *arguments: Any) -> Any:
        a, if_bad, skew = arguments
        return _factor(a.movedim(in_dims[0], 0), if_bad, skew), (0, 0, 0)


class _PlainFactor(_Factor):
    """The same without `setup_context`, which only `torch.func` needs and which doubles the cost of a small call."""

    setup_context = torch.autograd.Function.setup_context

    @staticmethod
    def forward(ctx: Any, a: Tensor, if_bad: _IfBad, skew: bool) -> Any:  # type: ignore[override]
        output = (_run_factor if _is_untraced(a) else _Factor.forward)(a, if_bad, skew)
        _Factor.setup_context(ctx, (a, if_bad, skew), output)
        return output


class _Cofactors(torch.autograd.Function):
    """The determinant, the cofactors and their guide."""

    @staticmethod
    def forward(a: Tensor, skew: bool) -> Any:
        return _RULES.cofactors(*torch.ops.fermidet._dual_or_cofactors(a, skew))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        _, cofactors, guide = output
        ctx.rules = _SKEW_RULES if inputs[-1] else _RULES
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(guide)
        ctx.save_for_backward(inputs[0], cofactors, guide)
        ctx.save_for_forward(inputs[0], cofactors, guide)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, None]:
        a, cofactors, guide = ctx.saved_tensors
        weight, of_cofactors, _ = gradients
        gradient = None if weight is None else weigh(ctx.rules.share(weight)[..., None, None], cofactors.conj())
        if of_cofactors is None:
            return gradient, None
        through_cofactors: Tensor = ctx.rules.of_cofactors(a.conj(), guide.conj(), of_cofactors)
        return (through_cofactors if gradient is None else gradient + through_cofactors), None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> tuple[Tensor, Tensor, None]:
        a, cofactors, guide = ctx.saved_tensors
        with forward_mode(a) as (a,):
            return ctx.rules.of_determinant(cofactors, tangents[0]), ctx.rules.of_cofactors(a, guide, tangents[0]), None

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int, ...], *arguments: Any) -> Any:
        return _Cofactors.apply(arguments[0].movedim(in_dims[0], 0), arguments[1]), (0, 0, 0)


class _Slogdet(torch.autograd.Function):
    """The determinant alone, for a third of the work, where no derivative can be asked for. It is here for `vmap`."""

    @staticmethod
    def forward(a: Tensor, skew: bool) -> Any:
        return torch.ops.fermidet._slogdet(a, skew)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        pass

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int, ...], *arguments: Any) -> Any:
        return _slogdet(arguments[0].movedim(in_dims[0], 0), arguments[1]), (0, 0)


def _transforms() -> set[Any]:
    return {interpreter.key() for interpreter in _functorch.get_interpreter_stack() or ()}


def _may_be_differentiated(a: Tensor) -> bool:
    # Inside a transform of torch.func, a tensor does not show that an outer one tracks it.
    transformed = bool(_transforms() - {_functorch.TransformType.Vmap})
    return transformed or (a.requires_grad and torch.is_grad_enabled()) or forward_ad._current_level >= 0


class _Det(_Slogdet):
    """Under `vmap`, only the whole batch shows whether autograd tracks it."""

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int, ...], *arguments: Any) -> Any:
        return _det(arguments[0].movedim(in_dims[0], 0), arguments[1]), 0

    @staticmethod
    def forward(a: Tensor, skew: bool) -> Any:
        sign, logabsdet = _Slogdet.forward(a, skew)
        return sign * logabsdet.exp()


# Dynamo cannot look into a function that has its own `jvp`. The tracer behind it can.
@torch.compiler.allow_in_graph
def _factor(a: Tensor, if_bad: _IfBad, skew: bool) -> Any:
    return (_Factor if _functorch.get_interpreter_stack() else _PlainFactor).apply(a, if_bad, skew)


@torch.compiler.allow_in_graph
def _slogdet(a: Tensor, skew: bool) -> Any:
    if _may_be_differentiated(a):
        return _factor(a, "keep", skew)[1:]
    if _transforms():
        return _Slogdet.apply(a, skew)
    return _run_slogdet(a, skew) if _is_untraced(a) else torch.ops.fermidet._slogdet(a.detach(), skew)


@torch.compiler.allow_in_graph
def _det(a: Tensor, skew: bool) -> Any:
    if a.shape[-1] == 0:
        sign, logabsdet = _slogdet(a, skew)
        return sign * logabsdet.exp()
    if _may_be_differentiated(a):
        return _Cofactors.apply(a, skew)[0]
    return _Det.apply(a, skew) if _transforms() else _Det.forward(a.detach(), skew)


# ---- The interface


class _SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class _SlogpfResult(NamedTuple):
    sign: Tensor
    logabspf: Tensor


def _check(a: Tensor) -> None:
    if not isinstance(a, Tensor):
        raise TypeError(f"`A` is a {type(a).__name__}, and must be a tensor")
    if a.dtype not in _TYPES:
        raise TypeError(f"`A` has type {a.dtype}, and must be float32, float64, complex64 or complex128")
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError(f"`A` has shape {tuple(a.shape)}, and must be square: (..., n, n)")


def slogdet(A: Tensor) -> _SlogdetResult:
    """The named pair `(sign, logabsdet)` of each matrix of `A`, (..., n, n). It never waits for the device.

    A singular matrix has 0 and -inf. Its derivatives are NaN, or zero if `where` masks it out.
    """
    _check(A)
    return _SlogdetResult(*_slogdet(A, False))


def det(A: Tensor) -> Tensor:
    """The determinant of each matrix of `A`, (..., n, n).

    Its derivative is the cofactor matrix, at any rank. Below rank n - 1, higher derivatives may be NaN. It waits for
    the device if a derivative can be asked for.
    """
    _check(A)
    result: Tensor = _det(A, False)
    return result


def inv(A: Tensor, *, check: bool = True) -> Tensor:
    """The inverse of each matrix of `A`, (..., n, n).

    Args:
        A: the matrices.
        check: raise `torch.linalg.LinAlgError` for one that is singular, exactly or to working precision, or not
            finite. That waits for the device, as `torch.linalg.inv` does. If False, a matrix that is singular only to
            working precision keeps its inverse, which may have no correct digit, and the others get NaN.
    """
    _check(A)
    dual: Tensor = _factor(A, "raise" if check else "keep", False)[0]
    return dual.mT


def slogpf(A: Tensor) -> _SlogpfResult:
    """The named pair `(sign, logabspf)` of the skew part, (A - A^T) / 2, of each matrix. It never waits for the device.

    A singular matrix, or one of odd order, has 0 and -inf. Its derivatives are NaN, or zero if `where` masks it out.
    """
    _check(A)
    return _SlogpfResult(*_slogdet(A, True))


def pf(A: Tensor) -> Tensor:
    """The Pfaffian of the skew part, (A - A^T) / 2, of each matrix of `A`, (..., n, n).

    Its first derivative is right at any rank. Below rank n - 2, higher derivatives may be NaN. It waits for the device
    if a derivative can be asked for.
    """
    _check(A)
    result: Tensor = (0 * A).sum((-2, -1)) if A.shape[-1] % 2 else _det(A, True)
    return result
