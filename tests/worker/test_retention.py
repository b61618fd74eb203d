from datetime import timedelta

import pytest
from django.utils import timezone

from apps.delivery.models import WAITING, Line, Outcome
from apps.dispatch.due import batches
from apps.dispatch.models import Mark
from apps.events.models import Event
from apps.inbox.models import Item, Receipt
from apps.worker import retention
from apps.workspaces.models import Profile
from tests.support.items import add_item

NOW = timezone.now()


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(retention, "BATCH_SIZE", 2)
    monkeypatch.setattr(retention, "PAUSE_SECONDS", 0)


def add_event(workspace, age, *outcomes):
    event = add_item(workspace, at=NOW - age).event
    for outcome in outcomes:
        Line.objects.create(workspace=workspace, event=event, outcome=outcome, created_at=event.created_at)
    return event


def test_events_past_90_days_go_with_their_items_and_lines(workspace):
    kept = add_event(workspace, timedelta(days=90), Outcome.DELIVERED)
    for outcome in set(Outcome) - set(WAITING):
        old = add_event(workspace, timedelta(days=90, seconds=1), outcome)
    Receipt.objects.create(item=old.items.get(), profile=Profile.objects.create(name="marketing"))

    retention.prune(NOW)

    assert Event.objects.get() == Item.objects.get().event == Line.objects.get().event == kept
    assert not Receipt.objects.exists()


def test_waiting_work_is_kept_and_does_not_stop_the_pruning_behind_it(workspace):
    waiting = {add_event(workspace, timedelta(days=200), Outcome.DELIVERED, outcome) for outcome in WAITING}
    add_event(workspace, timedelta(days=100))
    retention.prune(NOW)
    assert set(Event.objects.all()) == waiting
    assert (Item.objects.count(), Line.objects.count()) == (3, 6)


def test_events_with_many_lines_go_in_transactions_of_their_own(workspace, monkeypatch):
    monkeypatch.setattr(batches, "ROWS_AT_ONCE", 3)
    for _ in range(2):
        add_event(workspace, timedelta(days=100), *[Outcome.DELIVERED] * 3)
    left_at_pauses = []
    monkeypatch.setattr(retention.time, "sleep", lambda _: left_at_pauses.append(Line.objects.count()))
    retention.prune(NOW)
    assert left_at_pauses == [3, 0]


def test_how_long_events_are_kept_is_a_setting(workspace, settings):
    settings.NOTIFYHUB_RETENTION_DAYS = 7
    kept, _ = add_event(workspace, timedelta(days=6)), add_event(workspace, timedelta(days=8))
    retention.prune(NOW)
    assert Event.objects.get() == kept


def test_only_expired_marks_go(workspace):
    for minutes in range(-4, 2):
        Mark.objects.create(
            pk=f"{minutes + 4:032}", value=minutes, expires_at=NOW + timedelta(minutes=minutes)
        )
    retention.prune(NOW)
    assert Mark.objects.get().value == 1
