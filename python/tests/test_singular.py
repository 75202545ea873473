"""The derivatives of fermidet.jax and fermidet.torch at singular matrices and near them."""

import importlib
import itertools

import fermidet
import numpy as np
import pytest
from frameworks import Framework, assert_close, regular, wide

MODES = list(itertools.product(["jacfwd", "jacrev"], repeat=2))


@pytest.fixture(params=["torch-cpu", "jax-cpu", "torch-cuda", "jax-cuda"])
def xp(request):
    xp = Framework(request.param)
    xp.ours = importlib.import_module(f"fermidet.{xp.name}")
    xp.where = xp.module.where if xp.name == "torch" else xp.module.numpy.where
    return xp


def derivative(xp, modes, function, x):
    """`function` differentiated in each of the modes in turn, at a NumPy array."""
    for mode in modes:
        function = getattr(xp.module.func if xp.name == "torch" else xp.module, mode)(function)
    return xp.host((function if xp.name == "torch" else xp.module.jit(function))(xp(x)))


def minors(a, order):
    """The derivative of det by `order` entries. It is linear in each row, so a row is replaced by a unit vector."""
    n = len(a)
    result = np.zeros((n, n) * order, wide(a).dtype)
    for index in np.ndindex(result.shape):
        if len(set(index[::2])) == order:
            replaced = wide(a)
            replaced[list(index[::2])] = np.eye(n)[list(index[1::2])]
            result[index] = np.linalg.det(replaced)
    return result


def of_every_rank(rng, dtype, n=4):
    """Matrices of rank n, then n - 1, and apart from them those of lower rank."""
    full = regular(rng, (n, n), dtype)
    zero_row, zero_column, equal_rows, small_row = (full.copy() for _ in range(4))
    zero_row[1], zero_column[:, 0], equal_rows[0] = 0, 0, full[2]
    small_row[2] *= 1e-20
    products = [regular(rng, (n, n), dtype)[:, :rank] @ full[:rank] for rank in range(n)]
    near = [products[-1] + np.finfo(dtype).eps ** power * full for power in (0.5, 0.8)]
    near.append(products[-2] + np.finfo(dtype).eps ** 0.6 * full)
    high = [full, small_row, *near, zero_row, zero_column, equal_rows, products[-1], np.eye(n, k=1)]
    return np.array(high, dtype), np.array([*products[:-1], np.eye(n, k=2), np.ones((n, n))], dtype)


def holomorphic(xp, function, a, modes):
    """The derivatives by the real parts of a batch, of the sum of a function that is holomorphic in it."""
    if a.dtype.kind != "c":
        return derivative(xp, modes, lambda x: function(x).sum(), a)
    # Going in along a complex direction also tests the imaginary part of a tangent.
    start, turn = xp(a), complex(0.6, 0.8)

    def part(factor):
        return derivative(xp, modes, lambda x: (factor * function(start + turn * x).sum()).real, a.real * 0)

    return (part(1) + 1j * part(-1j)) / turn ** len(modes)


@pytest.mark.parametrize("mode", ["jacfwd", "jacrev"])
def test_the_derivative_of_det_is_the_cofactor_matrix(xp, rng, dtype, mode):
    a = np.concatenate(of_every_rank(rng, dtype))
    assert_close(xp.host(xp.ours.det(xp(a))), np.linalg.det(wide(a)), dtype)
    assert_close(holomorphic(xp, xp.ours.det, a, [mode]), [minors(matrix, 1) for matrix in a], dtype)


def test_cofactors_of_larger_matrices(xp, rng, dtype):
    n = 40
    a = regular(rng, (3, n, n), dtype)
    a[0, 7], a[1, :, 30] = a[0, 20], 0
    assert_close(holomorphic(xp, xp.ours.det, a, ["jacrev"]), [minors(matrix, 1) for matrix in a], dtype)


@pytest.mark.parametrize(("dtype", "modes"), [(np.float32, MODES[2]), *((np.complex128, modes) for modes in MODES)])
def test_second_derivatives_of_det_are_right_or_nan(xp, rng, dtype, modes):
    high, low = of_every_rank(rng, dtype)
    a = np.concatenate([high, low])
    hessians = np.einsum("wijwkl->wijkl", holomorphic(xp, xp.ours.det, a, modes))
    expected = np.array([minors(matrix, 2) for matrix in a])
    assert_close(hessians[: len(high)], expected[: len(high)], dtype)
    assert_close(np.where(np.isnan(hessians), expected, hessians), expected, dtype)


@pytest.mark.parametrize("modes", [["jacrev"] * 3, ["jacfwd"] * 3, ["jacrev", "jacfwd", "jacrev"]])
def test_third_derivatives_of_det(xp, rng, modes):
    a = regular(rng, (3, 3))
    a[0] = a[1]
    assert_close(derivative(xp, modes, xp.ours.det, a), minors(a, 3))


def test_small_and_extreme_determinants(xp):
    def gradient(a):
        return derivative(xp, ["grad"], lambda x: xp.ours.det(x).sum(), a)

    assert gradient(np.zeros((1, 1))).tolist() == [[1]]
    assert gradient(np.zeros((0, 3, 3))).shape == (0, 3, 3)
    assert xp.host(xp.ours.det(xp(np.zeros((2, 0, 0))))).tolist() == [1, 1]
    assert np.isnan(gradient(np.array([[1, np.nan], [0, 1]]))).all()
    for a in (np.zeros((1, 1)), np.ones((2, 2))):
        assert_close(derivative(xp, ["jacrev", "jacfwd"], xp.ours.det, a), minors(a, 2))
    # The determinant underflows, then overflows; then the inverse overflows.
    for a in ([[1e-30, 0], [0, 2e-30]], [[1e30, 0], [0, 2e30]], [[1e-30, 1], [0, 1e-30]]):
        a = np.array(a, np.float32)
        assert_close(gradient(a) / a.max(), minors(a, 1) / a.max(), np.float32)


@pytest.mark.parametrize(
    ("dtype", "modes"),
    [
        (np.float32, ["jacrev"]),
        *((np.complex128, modes) for modes in (["jacfwd"], ["jacrev"], *MODES)),
        (np.float64, ["jacfwd", "jacfwd", "jacrev"]),
    ],
)
def test_a_masked_matrix_adds_zero(xp, rng, dtype, modes):
    a = regular(rng, (4, 2, 2), dtype)
    a[1, 0], a[2], a[3, 1, 1] = 0, 0, np.nan
    keep = xp(np.array([True, False, False, False]))

    def terms(x, keep):
        sign, logabsdet = xp.ours.slogdet(x)
        inverse = xp.ours.inv(x, check=False).sum((-2, -1))
        parts = (sign, logabsdet, inverse, xp.ours.det(x))
        return sum(xp.where(keep, part, 0) ** 2 for part in parts).real.sum()

    start, turn = xp(a), complex(0.6, 0.8) if a.dtype.kind == "c" else 1
    result = derivative(xp, modes, lambda x: terms(start + turn * x, keep), np.zeros_like(a.real))
    alone = derivative(xp, modes, lambda x: terms(start[:1] + turn * x, keep[:1]), np.zeros_like(a.real[:1]))
    assert alone.any()
    assert_close(result, np.pad(alone, [(0, 3), (0, 0), (0, 0)] * len(modes)))


@pytest.mark.parametrize("mode", ["jacfwd", "jacrev"])
def test_a_singular_matrix_that_counts_gives_nan(xp, mode):
    for function in (
        lambda x: xp.ours.slogdet(x).logabsdet,
        lambda x: xp.ours.slogdet(x * 1j).sign.real,
        lambda x: xp.ours.inv(x, check=False).sum(),
    ):
        assert np.isnan(derivative(xp, [mode], function, np.ones((2, 2)))).all()


def test_inv_of_a_matrix_that_is_singular_to_working_precision(xp):
    a = np.array([[1, 1], [1, 1 + 2.0**-52]])
    computed, _, _, info = fermidet.invert(xp(a), check=False)
    assert xp.host(info) == fermidet.INFO_SINGULAR
    assert_close(xp.host(computed), 2.0**52 * np.array([[1, -1], [-1, 1]]))
    with pytest.raises(fermidet.SingularMatrixError, match="working precision"):
        fermidet.invert(xp(a))
    assert_close(xp.host(xp.ours.inv(xp(a), check=False)), xp.host(computed))
    if xp.name == "jax":
        assert np.isnan(xp.ours.inv(xp(a))).all()
    else:
        with pytest.raises(xp.module.linalg.LinAlgError, match="working precision"):
            xp.ours.inv(xp(a))


def test_crowded_gaussians_are_right_or_reported(xp, rng):
    """With evenly spaced centres, the determinant is Vandermonde's."""
    n = 32
    x, centres = np.sort(rng.random((40, n)) * n), np.arange(n)
    i, j = np.triu_indices(n, 1)
    exact = (2 * x[:, j] + np.log(-np.expm1(2 * (x[:, i] - x[:, j])))).sum(1) - (x**2 + centres**2).sum(1)
    a = np.exp(-((x[:, :, None] - centres) ** 2))
    _, _, logabsdet, info = map(xp.host, fermidet.invert(xp(a), check=False))
    assert 5 < (info == 0).sum() < 35
    assert abs(logabsdet - exact)[info == 0].max() < 0.25
