import pytest


@pytest.fixture(autouse=True)
def clock(time_machine, settings):
    """A Tuesday morning that stands still until a test moves it, with email on."""
    settings.EMAIL = {"EMAIL_HOST": "127.0.0.1"}
    time_machine.move_to("2027-01-12T10:00:00Z", tick=False)
    return time_machine
