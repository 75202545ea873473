"""The Pfaffians of fermidet.jax, against the derivatives of the sum over matchings."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from frameworks import Framework, assert_close, need, random
from skew import at_nodes, by_definition, regular_skew

jax = need("jax")
ours = __import__("fermidet.jax").jax
jnp = jax.numpy


@pytest.fixture(params=["cpu", "cuda"])
def xp(request):
    with jax.default_device(Framework(f"jax-{request.param}")(0).device):
        yield Framework(f"jax-{request.param}")


def through_logarithm(a):
    sign, logabspf = ours.slogpf(a)
    return sign * jnp.exp(logabspf)


def derivatives(function, a, direction):
    """The value and two derivatives, in reverse and forward mode."""
    gradient = jax.grad(lambda x: (function(x) * (1 + 2j)).real.sum())
    return function(a), *jax.jvp(gradient, (a,), (direction,))


def check_derivatives(rng, functions, a):
    direction = random(rng, a.shape, a.dtype)
    want = derivatives(by_definition, a, direction)
    for function in functions:
        got = jax.jit(jax.vmap(lambda x, y, function=function: derivatives(function, x, y)))(a, direction)
        for ours_, exact in zip(got, want, strict=True):
            assert_close(ours_ / 8, exact / 8)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_derivatives_are_those_of_the_skew_part(xp, rng, dtype):
    symmetric = random(rng, (6, 6), dtype)
    check_derivatives(rng, [ours.pf, through_logarithm], regular_skew(rng, (4, 6, 6), dtype) + symmetric + symmetric.T)


def test_derivatives_at_nodes(xp, rng):
    check_derivatives(rng, [ours.pf], at_nodes(rng, np.complex128))


def test_any_order_takes_one_factorisation(xp, rng):
    a, direction = regular_skew(rng, (4, 4)), random(rng, (4, 4))

    def third(function):
        return jax.jit(jax.grad(jax.jacfwd(jax.grad(lambda t: function(a + t * direction)))))

    compiled = third(lambda x: ours.slogpf(x).logabspf).lower(0.0).compile()
    assert compiled.as_text().count('custom_call_target="fermidet') == 1
    assert_close(compiled(0.0), third(lambda x: jnp.log(abs(by_definition(x))))(0.0))


@pytest.mark.parametrize("n", [0, 2, 3, 4])
def test_the_gradient_at_zero(xp, n):
    a = np.zeros((n, n))
    jax.tree.map(assert_close, jax.value_and_grad(ours.pf)(a), jax.value_and_grad(by_definition)(a))


@pytest.mark.parametrize(("threshold", "dtype"), [(8, np.float64), (0, np.complex128)])
def test_folx(xp, rng, threshold, dtype):
    folx = need("folx")
    base, waves, x = regular_skew(rng, (6, 6), dtype), random(rng, (2,), dtype), random(rng, (6, 2))

    def matrix(y):
        return base + jnp.sin((y[:, None] - 2 * y[None]) @ waves) / 16

    def exact(flat):
        return by_definition(matrix(flat.reshape(x.shape)))

    jacobian, hessian = jax.jit(lambda y: (jax.jacfwd(exact)(y), jax.jacfwd(jax.jacfwd(exact))(y)))(x.ravel())
    for function in (ours.pf, through_logarithm):
        got = jax.jit(folx.forward_laplacian(lambda y, function=function: function(matrix(y)), threshold))(x)
        assert_close(got.jacobian.dense_array, jacobian)
        assert_close(got.laplacian, jnp.trace(hessian))


def check_sharding():
    jax.config.update("jax_enable_x64", True)
    a = regular_skew(np.random.default_rng(1), (8, 4, 4))
    want = derivatives(lambda x: 2 * by_definition(x), a, a * a)
    for axis_type in (jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit):
        mesh = jax.make_mesh((4,), ("walkers",), (axis_type,), devices=jax.devices("cpu"))
        sharded = jax.device_put(a, jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("walkers")))
        with jax.set_mesh(mesh):
            both = jax.jit(lambda x: derivatives(lambda y: ours.pf(y) + through_logarithm(y), x, x * x))
            compiled = both.lower(sharded).compile()
        assert not re.search("all-gather|all-reduce|all-to-all|collective-permute", compiled.as_text())
        for got, exact in zip(compiled(sharded), want, strict=True):
            assert got.sharding.shard_shape(got.shape)[0] == 2
            assert_close(got, exact)


def test_a_batch_stays_sharded():
    """JAX fixes its devices at the start, so this takes a new process."""
    settings = {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": "--xla_force_host_platform_device_count=4"}
    subprocess.run([sys.executable, __file__], env=os.environ | settings, check=True)


if __name__ == "__main__":
    check_sharding()
