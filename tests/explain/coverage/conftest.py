import pytest


@pytest.fixture(autouse=True)
def _in_every_test(clock, with_email):
    pass
