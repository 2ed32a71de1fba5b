import pytest

from tests.support.storefronts import Storefront


@pytest.fixture
def shop():
    return Storefront()
