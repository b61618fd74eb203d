"""A team of four on a Tuesday morning, and a schedule that hands over each day at 09:00."""

import pytest

from apps.schedules.services import create_schedule
from tests.support.people import add_member
from tests.support.schedules import daily


@pytest.fixture
def dan(workspace):
    return add_member(workspace, "dan", time_zone="Asia/Tokyo")


@pytest.fixture
def eve(workspace):
    return add_member(workspace, "eve")


@pytest.fixture
def schedule(clock, workspace, admin, member, dan, eve):
    """eve had Monday the 11th. mara has today, dan Wednesday, and eve Thursday."""
    return create_schedule(admin, workspace, {"name": "Primary", "rotations": [daily("eve", "mara", "dan")]})
