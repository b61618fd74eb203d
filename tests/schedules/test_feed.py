import re
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from urllib.parse import urlsplit

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from icalendar import Calendar

from apps.schedules import feed
from apps.workspaces import passwords
from notifyhub.logs import without_path
from tests.support.forms import Page
from tests.support.pages import visitor
from tests.support.people import add_member, add_workspace
from tests.support.schedules import add_schedule, rotation

pytestmark = pytest.mark.usefixtures("clock")


def path_of(person):
    """As the On call page gives it."""
    return urlsplit(re.search("<pre>(.*?)</pre>", visitor(person).get("/oncall").text)[1]).path


def events_at(path):
    answer = Client().get(path)
    assert answer["Content-Type"] == "text/calendar; charset=utf-8"
    return Calendar.from_ical(answer.content).walk("VEVENT")


def spans_by_uid(path):
    return {str(one["uid"]): (one.decoded("dtstart"), one.decoded("dtend")) for one in events_at(path)}


def test_icalendar_reads_ones_own_shifts_back_with_names_as_text(workspace, member, admin):
    name = 'Nächte; "a", b\\N <i> END:VEVENT ' + "é" * 60
    weekly = rotation(admin, member, first_handover="2027-01-11T09:00")
    add_schedule(workspace, weekly, name=name, time_zone="Europe/Berlin")
    path = path_of(member)
    with CaptureQueriesContext(connection) as queries:
        events = events_at(path)
    assert all(query["sql"].startswith("SELECT") for query in queries)
    summaries = {str(one["summary"]).replace("\u2060", "") for one in events}
    assert summaries == {f"On call: {name} ({workspace.name})"}
    assert len(events) == len({one["uid"] for one in events}) == 26
    assert events[0].decoded("dtstart") == datetime(2027, 1, 18, 8, tzinfo=UTC)
    assert events[0].decoded("dtend") == datetime(2027, 1, 25, 8, tzinfo=UTC)


@pytest.mark.parametrize("alone", [False, True])
def test_an_event_keeps_its_uid_and_its_times_from_fetch_to_fetch(workspace, member, admin, clock, alone):
    add_schedule(workspace, rotation(member) if alone else rotation(member, admin))
    path = urlsplit(feed.address_of(member)).path
    first = spans_by_uid(path)
    clock.shift(timedelta(days=9, minutes=7))
    second = spans_by_uid(path)
    kept = {uid: span for uid, span in first.items() if span[1] > timezone.now() - feed.PAST}
    assert len(kept) > 12
    assert kept.items() <= second.items()
    assert all(one[1] == other[0] for one, other in pairwise(second.values())) == alone


def test_the_feed_has_all_ones_workspaces_but_none_that_one_has_left(workspace, member):
    other = add_workspace("other")
    add_member(other, member.username)
    for one in (workspace, other):
        add_schedule(one, rotation(member))
    path = path_of(member)
    assert len({str(one["summary"]) for one in events_at(path)}) == 2
    workspace.members.filter(person=member).delete()
    assert {str(one["summary"]) for one in events_at(path)} == {"On call: Primary (Other)"}


@pytest.mark.slow
def test_an_address_ends_when_it_is_replaced_or_the_password_is_reset(member):
    first, client = path_of(member), visitor(member)
    forms = Page("/oncall", client.get("/oncall").text).forms
    next(one for one in forms if "replace" in one.action).send(client)
    second = path_of(member)
    assert [Client().get(path).status_code for path in (first, second)] == [404, 200]

    member.refresh_from_db()
    passwords.reset_password(passwords.reset_link(member).rpartition("/")[2], "another horse battery")
    member.refresh_from_db()
    assert [Client().get(path).status_code for path in (second, path_of(member))] == [404, 200]


def test_a_mistyped_address_opens_no_feed(member, admin):
    path = path_of(member)
    for wrong in (path.replace(f"/{member.pk}-", f"/{admin.pk}-"), "/oncall/feed/é.é.ics"):
        assert Client().get(wrong).status_code == 404


def test_a_failed_fetch_is_logged_without_its_address(member, caplog):
    path = path_of(member)
    feed.replace_address(member)
    with caplog.at_level("WARNING", "django.request"):
        Client().get(path)
    logged = [record.getMessage() for record in caplog.records if without_path(record)]
    assert logged == ["GET /oncall/feed/<str:token>.ics answered 404"]
