"""`slogpf`, `pf` and `skew_invert` on every framework's arrays."""

import pickle

import fermidet
import numpy as np
import pytest
from frameworks import assert_close, wide
from skew import by_definition, regular_skew


@pytest.mark.parametrize("shape", [(2, 3, 6, 6), (1, 8, 8), (0, 4, 4), (2, 0, 0)])
def test_against_the_definition(xp, rng, dtype, shape):
    a = regular_skew(rng, shape, dtype)
    given, exact = xp(a), by_definition(wide(a))
    inverse, sign, logabspf, info = map(xp.host, fermidet.skew_invert(given))
    assert (inverse.dtype, info.dtype, info.shape, info.any()) == (dtype, np.int32, shape[:-2], False)
    assert_close(inverse, np.linalg.inv(wide(a)))
    np.testing.assert_array_equal(inverse, -inverse.swapaxes(-1, -2))
    np.testing.assert_array_equal(xp.host(fermidet.skew_invert(given, transpose=True).inverse), -inverse)
    for signs, logarithms in ((sign, logabspf), map(xp.host, fermidet.slogpf(given))):
        assert (signs.dtype, logarithms.dtype) == (dtype, np.finfo(dtype).dtype)
        assert_close(signs, exact / abs(exact))
        assert_close(logarithms, np.log(abs(exact)))
    value = xp.host(fermidet.pf(given))
    assert value.dtype == dtype
    assert_close(value, exact)
    np.testing.assert_array_equal(xp.host(given), a)


def test_lists_of_integers_odd_orders_and_extreme_scales():
    upper = [[0, 0, 2, 0], [0, 0, 0, 3], [0, 0, 0, 0], [0, 0, 0, 0]]
    assert fermidet.pf(upper, "upper") == -6
    assert fermidet.slogpf(np.zeros((3, 3))) == (0, -np.inf)
    for power in (-600, 600):
        sign, logabspf = fermidet.slogpf(np.ldexp(upper, power), "upper")
        assert sign == -1
        assert_close(logabspf, np.log(6) + 2 * power * np.log(2))


def test_triangles_in_any_layout_and_letter_case(xp, rng):
    a = regular_skew(rng, (3, 6, 6))
    halved = np.where(np.tri(6, dtype=bool), np.nan, a)
    assert_close(xp.host(fermidet.pf(xp(halved), "Upper")), by_definition(a))
    assert_close(xp.host(fermidet.pf(xp(-halved).swapaxes(-1, -2), triangle="L")), by_definition(a))
    assert_close(xp.host(fermidet.skew_invert(xp(halved), "upper").inverse), np.linalg.inv(a))
    with pytest.raises(ValueError, match="`triangle` is 'both'"):
        fermidet.slogpf(xp(a), "both")


@pytest.mark.parametrize("function", [fermidet.slogpf, fermidet.pf, fermidet.skew_invert])
def test_a_matrix_that_is_not_skew_is_named_or_gets_nan(xp, rng, function):
    a = regular_skew(rng, (2, 3, 4, 4))
    a[1, 2, 0, 1] += 1e-6
    with pytest.raises(fermidet.SingularMatrixError, match=r"`a\[1, 2\]` is not skew") as caught:
        function(xp(a))
    assert (caught.value.index, caught.value.info) == ((1, 2), fermidet.INFO_NOT_SKEW)
    result = function(xp(a), check=False)
    values = xp.host(result if function is fermidet.pf else result.logabspf)
    assert np.isnan(values).tolist() == [[False] * 3, [False, False, True]]


def test_only_an_inverse_raises_for_a_singular_matrix_or_a_nan(rng):
    a = regular_skew(rng, (3, 4, 4))
    a[1], a[2] = 0, np.nan
    np.testing.assert_array_equal(fermidet.pf(a)[1:], [0, np.nan])
    with pytest.raises(fermidet.SingularMatrixError, match=r"`a\[1\]` is singular"):
        fermidet.skew_invert(a)
    assert fermidet.skew_invert(a, check=False).info.tolist() == [0, 1, fermidet.INFO_NOT_FINITE]
    with pytest.raises(np.linalg.LinAlgError, match="must be square"):
        fermidet.slogpf(np.zeros((4, 2)))


def test_precision_out_and_pickles(rng):
    a = regular_skew(rng, (5, 40, 40), np.float32)
    exact = fermidet.skew_invert(wide(a))
    targets = np.empty(5, np.float32), np.empty(5, np.float32)
    result = fermidet.slogpf(a, precision="double", out=targets)
    assert result.logabspf is targets[1]
    np.testing.assert_allclose(result.logabspf, exact.logabspf, rtol=2e-7)
    assert type(pickle.loads(pickle.dumps(result))) is fermidet.SlogpfResult
    assert fermidet.skew_invert(a, precision="double", out=a).inverse is a
    np.testing.assert_allclose(a, exact.inverse, rtol=2e-7)
