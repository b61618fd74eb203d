import pytest

from tests.support.pages import visitor


@pytest.fixture
def ada(admin):
    return visitor(admin)
