import pytest

from tests.support.frontages import Frontage


@pytest.fixture
def shop():
    return Frontage()
