from datetime import timedelta

import pytest

from apps.catalog.entries import find_entry, update_entry
from apps.delivery.models import Line
from apps.dispatch.pipeline import ingest
from apps.events.models import Event
from apps.inbox.models import Item
from tests.support.events import incoming, post, reasons

pytestmark = pytest.mark.usefixtures("admin", "member")

DOWN = {"name": "sync.source_down", "subject": "crm"}


def test_a_repeat_raises_the_counter_makes_the_item_unread_and_sends_nothing(workspace):
    first = post(workspace, **DOWN)
    Item.objects.update(unread=False)
    repeat = post(workspace, **DOWN, title="Still down")

    assert (repeat.status, repeat.merged, repeat.items, repeat.lines) == ("accepted", True, 0, 0)
    assert list(Item.objects.values_list("count", "unread")) == [(2, True)]
    assert Line.objects.count() == first.lines
    assert Event.objects.get(uid=first.uid).count == 2
    assert reasons(repeat) == {None: "merged"}


def test_repeats_within_one_request_merge_too(workspace):
    results = ingest(workspace, [incoming(**DOWN)] * 5)

    assert [result.merged for result in results] == [False, True, True, True, True]
    assert Item.objects.get().count == 5


@pytest.mark.parametrize(
    ("first", "second", "merges"),
    [
        (DOWN, {**DOWN, "subject": "CRM"}, False),
        (DOWN, {**DOWN, "name": "sync.failure_series"}, False),
        (DOWN, {**DOWN, "source": "elsewhere"}, True),
        (DOWN, {**DOWN, "source": "notifyhub"}, False),
        ({**DOWN, "level": "info"}, {**DOWN, "level": "urgent"}, False),
        ({**DOWN, "level": "urgent"}, {**DOWN, "level": "info"}, True),
        (
            {**DOWN, "subject": "", "data": {"a": 1, "b": 2}},
            {**DOWN, "subject": "", "data": {"b": 2, "a": 1}},
            True,
        ),
        ({**DOWN, "subject": "", "data": {"a": 1}}, {**DOWN, "subject": "", "data": {"a": 2}}, False),
        ({**DOWN, "subject": "", "title": "One"}, {**DOWN, "subject": "", "title": "Two"}, False),
        ({"name": "agent.run_failed", "to": "ada"}, {"name": "agent.run_failed", "to": "ada"}, True),
        ({"name": "agent.run_failed", "to": "ada"}, {"name": "agent.run_failed", "to": "mara"}, False),
        ({**DOWN, "name": "not.listed"}, {**DOWN, "name": "not.listed"}, False),
        ({**DOWN, "name": "alert.firing"}, {**DOWN, "name": "alert.firing"}, False),
    ],
)
def test_what_counts_as_a_repeat(workspace, first, second, merges):
    post(workspace, **first)

    assert post(workspace, **second).merged is merges


def test_the_window_runs_from_the_first_event(workspace, time_machine):
    time_machine.move_to("2027-01-12T10:00:00Z", tick=False)
    merged = []
    for minutes in (0, 20, 9, 1, 29):
        time_machine.shift(timedelta(minutes=minutes))
        merged.append(post(workspace, **DOWN).merged)

    assert merged == [False, True, True, False, True]


def test_a_window_of_zero_turns_merging_off_at_once(workspace, admin):
    post(workspace, **DOWN)
    update_entry(admin, find_entry(workspace, DOWN["name"]), merge_minutes=0)

    assert not post(workspace, **DOWN).merged


def test_workspaces_do_not_merge_with_each_other(workspace, stranger):
    post(workspace, **DOWN)

    assert not post(stranger.memberships.get().workspace, **DOWN).merged
