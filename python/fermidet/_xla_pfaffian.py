"""The Pfaffians of `fermidet.jax`."""

import jax
from jax import Array
from jax.typing import ArrayLike

from fermidet._ffi import matrices, whole
from fermidet._pfaffian import SlogpfResult
from fermidet._xla import PFAFFIANS


@jax.jit
def _jitted_slogpf(a: Array) -> SlogpfResult:
    return SlogpfResult(*PFAFFIANS.slog_p.bind(whole(a)))


@jax.jit
def _jitted_pf(a: Array) -> Array:
    if a.shape[-1] % 2:
        return (0 * a).sum((-2, -1))
    result: Array = (PFAFFIANS.value_p if a.shape[-1] else PFAFFIANS.slog_p).bind(whole(a))[0]
    return result


def slogpf(a: ArrayLike) -> SlogpfResult:
    """The named pair `(sign, logabspf)` of the skew part, (a - a^T) / 2, of each matrix of `a`, (..., n, n).

    A singular matrix, or one of odd order, has 0 and -inf. Its derivatives are NaN, or zero if `where` masks it out.
    """
    result: SlogpfResult = _jitted_slogpf(matrices(a))
    return result


def pf(a: ArrayLike) -> Array:
    """The Pfaffian of the skew part, (a - a^T) / 2, of each matrix of `a`, (..., n, n).

    Its first derivative is right at any rank. Below rank n - 2, higher derivatives may be NaN.
    """
    result: Array = _jitted_pf(matrices(a))
    return result
