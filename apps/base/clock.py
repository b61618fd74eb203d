"""Noticing that the clock was set back, which leaves stored times that lie in the future."""

from datetime import datetime, timedelta

# The clocks of an installation's machines may differ by this much.
SKEW = timedelta(seconds=10)


def ahead_of(now: datetime) -> datetime:
    """The latest time that a correct clock could have stored.

    A later one was written before the clock was set back.
    """
    return now + SKEW
