"""One way to make and read the arrays of every framework, and the measures of error that the tests share."""

import importlib.util
import os

import numpy as np
import pytest

FRAMEWORKS = ["numpy-cpu", "torch-cpu", "jax-cpu", "torch-cuda", "cupy-cuda", "jax-cuda"]

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def need(module):
    """Skips the test if the module is missing, unless FERMIDET_TEST_REQUIRE lists it."""
    if module in os.environ.get("FERMIDET_TEST_REQUIRE", "").split():
        return __import__(module)
    return pytest.importorskip(module)


def need_installed(module):
    """The same without importing it."""
    if not importlib.util.find_spec(module):
        need(module)


def need_cuda():
    import fermidet

    try:
        fermidet.device_count("cuda")
    except fermidet.UnavailableError:
        if "cuda" in os.environ.get("FERMIDET_TEST_REQUIRE", "").split():
            raise
        pytest.skip("no CUDA device")


class Framework:
    def __init__(self, label):
        self.name, self.device = label.split("-")
        if self.device == "cuda":
            need_cuda()
        self.module = need(self.name)
        if self.name == "jax":
            self.module.config.update("jax_enable_x64", True)

    def __call__(self, array):
        """A copy of a NumPy array."""
        array = np.array(array)
        if self.name == "torch":
            return self.module.from_numpy(array).to(self.device)
        if self.name == "jax":
            return self.module.device_put(array, self.module.devices(self.device)[0])
        return self.module.asarray(array)

    def host(self, array):
        """A result as a NumPy array, once it is seen to have the right kind and device."""
        example = self(np.zeros(1))
        assert type(array) is type(example)
        assert getattr(array, "device", None) == getattr(example, "device", None)
        if self.name == "torch":
            return array.detach().resolve_conj().cpu().numpy()
        return array.get() if self.name == "cupy" else np.asarray(array)


def random(rng, shape, dtype=np.float64):
    values = rng.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    return values.astype(dtype)


def regular(rng, shape, dtype=np.float64):
    """Well conditioned matrices that still need pivoting."""
    n = shape[-1]
    return (random(rng, shape, dtype) / (4 * max(n, 1) ** 0.5) + np.roll(np.eye(n), 1, axis=0)).astype(dtype)


def assert_close(actual, expected, dtype=None):
    """The same shape, and the same values to 200 roundings of the largest."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    bound = 200 * np.finfo(dtype or actual.dtype).eps * max(np.abs(expected).max(initial=0), 1)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=bound, equal_nan=False)


def wide(array):
    return array.astype(np.result_type(array, np.float64))
