import pytest

from tests.service import backing

pytest.register_assert_rewrite("tests.service.support")


@pytest.fixture(scope="session")
def postgres():
    with backing.postgres() as server:
        yield server
