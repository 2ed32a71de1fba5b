import pytest

from tests.support.upgrades import FourPools


@pytest.fixture
def shop():
    return FourPools()


@pytest.fixture
def built_in(harness):
    """AKS drains the nodes of a rolling upgrade, so its course can be tested without a real control plane."""
    return lambda *arguments, **options: harness(*arguments, **options).built_in()
