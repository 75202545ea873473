import numpy as np
import pytest
from frameworks import FRAMEWORKS, Framework


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(params=FRAMEWORKS)
def xp(request):
    """Each framework on each device, where the machine has both."""
    return Framework(request.param)


@pytest.fixture(params=[np.float32, np.float64, np.complex64, np.complex128])
def dtype(request):
    return np.dtype(request.param)
