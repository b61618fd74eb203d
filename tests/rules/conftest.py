import pytest


@pytest.fixture(autouse=True)
def clock(time_machine):
    """A Tuesday morning, standing still until a test moves it."""
    time_machine.move_to("2027-01-12T10:00:00Z", tick=False)
    return time_machine


@pytest.fixture
def with_email(settings):
    settings.EMAIL = {"EMAIL_HOST": "127.0.0.1"}
