import numpy as np
import pytest

from tests.servers import serve


@pytest.fixture(autouse=True)
def seeded():
    """An estimator with no `random_state` draws from NumPy's global generator."""
    np.random.seed(0)


@pytest.fixture(scope="session")
def served():
    """One `hingeon serve` with default settings, shared by every test that leaves it unharmed."""
    with serve() as running:
        yield running


@pytest.fixture(scope="session")
def service(served):
    """An `httpx.Client` for the shared service."""
    with served.client() as client:
        yield client
