"""The Pfaffians of fermidet.torch, against the derivatives of the sum over matchings."""

import numpy as np
import pytest
from frameworks import Framework, assert_close, need, random
from skew import at_nodes, by_definition, regular_skew

torch = need("torch")
ours = __import__("fermidet.torch").torch


@pytest.fixture(params=["cpu", "cuda"])
def xp(request):
    return Framework(f"torch-{request.param}")


def through_logarithm(a):
    sign, logabspf = ours.slogpf(a)
    return sign * logabspf.exp()


def derivatives(function, a, direction):
    """The value and three derivatives: in reverse, forward and reverse mode."""

    def gradient(x):
        return torch.func.grad(lambda y: (function(y) * (1 + 2j)).real.sum())(x)

    def second(x):
        return torch.func.jvp(gradient, (x,), (direction,))[1]

    return function(a), gradient(a), second(a), torch.func.grad(lambda x: (second(x) * direction).real.sum())(a)


def check_derivatives(xp, rng, function, a):
    a, direction = xp(a), xp(random(rng, a.shape, a.dtype))
    for got, want in zip(derivatives(function, a, direction), derivatives(by_definition, a, direction), strict=True):
        assert_close(xp.host(got) / 8, xp.host(want) / 8)


@pytest.mark.parametrize("function", [ours.pf, through_logarithm])
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_derivatives_are_those_of_the_skew_part(xp, rng, function, dtype):
    symmetric = random(rng, (6, 6), dtype)
    check_derivatives(xp, rng, function, regular_skew(rng, (2, 6, 6), dtype) + symmetric + symmetric.T)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_derivatives_at_nodes(xp, rng, dtype):
    check_derivatives(xp, rng, ours.pf, at_nodes(rng, dtype))


@pytest.mark.parametrize("n", [0, 2, 3, 4])
def test_the_gradient_at_zero(xp, n):
    a = xp(np.zeros((n, n))).requires_grad_()
    got, want = (torch.autograd.grad(function(a), a)[0] for function in (ours.pf, by_definition))
    assert_close(xp.host(got), xp.host(want))


def test_autograd_in_both_modes(xp, rng):
    a = xp(regular_skew(rng, (4, 4), np.complex128)).requires_grad_()
    for function in (ours.slogpf, ours.pf):
        assert torch.autograd.gradcheck(function, a, check_forward_ad=True, fast_mode=True)
        assert torch.autograd.gradgradcheck(function, a, check_fwd_over_rev=True, fast_mode=True)


def test_a_masked_singular_matrix_adds_nothing(xp, rng):
    a = regular_skew(rng, (2, 4, 4))
    a[1] = 0
    x = xp(a).requires_grad_()
    sign, logabspf = ours.slogpf(x)
    torch.where(sign != 0, logabspf, 0).sum().backward()
    assert_close(xp.host(x.grad), [np.linalg.inv(a[0]).T / 2, a[1]])


def test_vmap_and_compile(xp, rng):
    def both(x):
        return ours.pf(x) + through_logarithm(x)

    a = xp(regular_skew(rng, (3, 4, 4))).requires_grad_()
    want = 2 * by_definition(a)
    gradient = xp.host(torch.autograd.grad(want.sum(), a)[0])
    assert_close(xp.host(torch.vmap(both)(a.detach())), xp.host(want))
    assert_close(xp.host(torch.vmap(torch.func.grad(both))(a)), gradient)
    got = torch.compile(both, fullgraph=True, backend="aot_eager")(a)
    assert_close(xp.host(got), xp.host(want))
    assert_close(xp.host(torch.autograd.grad(got.sum(), a)[0]), gradient)
