from functools import partial

import pytest
from django.utils import timezone

from apps.monitoring.counters import tally
from tests.support.metrics import Scrape


@pytest.fixture(autouse=True)
def _as_a_new_process():
    tally.forget()


@pytest.fixture
def clock(time_machine):
    time_machine.move_to(timezone.now(), tick=False)
    return time_machine


@pytest.fixture
def scrape(as_operator):
    return lambda: Scrape(as_operator.get("/metrics"))


@pytest.fixture
def committing(django_capture_on_commit_callbacks):
    """What is done inside it counts as committed."""
    return partial(django_capture_on_commit_callbacks, execute=True)
