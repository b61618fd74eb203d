"""What people are told of their shifts, and when."""

from datetime import datetime, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.alerts.shift_starts import follow_schedules
from apps.catalog.models import UnsubscribedType
from apps.catalog.preferences import set_preferences
from apps.events.models import Event
from apps.schedules import overrides
from apps.schedules.services import update_schedule
from apps.worker.clock import correct_future_times
from apps.workspaces.members import remove_member
from apps.workspaces.settings_version import settings_changed
from tests.support.alerts import told
from tests.support.clock import pass_time
from tests.support.rules import catch_up
from tests.support.schedules import daily, january


@pytest.fixture
def notices(clock, schedule):
    """Lets time pass, and returns the notices since its last call, each like "13T08:00 dan: Title"."""
    seen = []

    def notices(*until):
        catch_up()
        if until:
            pass_time(clock, datetime.fromisoformat(january(*until)))
        new = list(Event.objects.filter(type="oncall").exclude(uid__in=seen))
        seen.extend(one.uid for one in new)
        return sorted(f"{one.created_at:%dT%H:%M} {one.to}: {one.title}" for one in new)

    assert notices() == ["12T10:00 mara: You are on call for Primary now"]
    return notices


def body_for(person, name):
    return Event.objects.filter(name=name, to=person).latest("uid").body


def test_each_person_is_told_once_an_hour_before_in_their_own_zone(notices, dan):
    assert notices(14, 12) == [
        "13T08:00 dan: You are on call for Primary from Wed 13 Jan, 18:00 JST",
        "14T08:00 eve: You are on call for Primary from Thu 14 Jan, 09:00 UTC",
    ]
    assert body_for(dan, "oncall.shift_starting") == "Your shift lasts until Thu 14 Jan, 18:00 JST."
    assert "/oncall?workspace=acme&schedule=" in Event.objects.get(to=dan).link


def test_the_notice_goes_by_email_unless_its_reader_turns_that_off(with_email, workspace, notices, dan, eve):
    UnsubscribedType.objects.create(member=dan.memberships.get(), type="oncall")
    settings_changed(workspace)
    set_preferences(eve.memberships.get(), {"oncall": {"email": False}})
    notices(14, 12)
    assert told("oncall.shift_starting", channel_name="email") == [("email", "dan"), ("email", "mara")]


def test_a_shift_that_goes_on_is_not_announced_again(clock, notices, schedule, admin, member):
    update_schedule(
        admin, schedule, {"rotations": [daily("mara", window={"start": "09:00", "end": "09:00"})]}
    )
    assert notices(13, 8, 30) == []
    update_schedule(admin, schedule, {"rotations": [daily("mara", "mara")]})
    assert notices(15) == []
    clock.shift(timedelta(days=9))
    assert notices() == []


def test_a_change_in_the_last_hour_tells_only_whom_it_gives_the_shift(notices, schedule, admin, dan):
    notices(13, 8, 30)
    update_schedule(admin, schedule, {"name": "First"})
    assert notices(13, 8, 40) == []
    remove_member(admin, dan.memberships.get())
    assert notices(13, 10) == ["13T08:40 eve: You are on call for First from Wed 13 Jan, 09:00 UTC"]
    update_schedule(admin, schedule, {"rotations": [daily("ada")]})
    assert notices(13, 11) == ["13T10:00 ada: You are on call for First now"]


def test_after_downtime_only_the_running_shift_is_announced(clock, notices):
    clock.move_to(january(17, 12), tick=False)
    assert notices() == ["17T12:00 eve: You are on call for Primary now"]


def test_notices_go_on_after_the_clock_was_set_back(clock, notices):
    clock.shift(timedelta(days=30))
    notices()
    clock.shift(timedelta(days=-30))
    correct_future_times()
    assert notices(13, 12) == ["13T08:00 dan: You are on call for Primary from Wed 13 Jan, 18:00 JST"]


def test_an_override_tells_each_side_once_and_so_does_its_withdrawal(notices, schedule, admin, member, eve):
    override = overrides.create_override(admin, schedule, {"person": "eve", "ends_at": january(13, 12)})
    assert notices(12, 11) == [
        "12T10:00 dan: ada put eve on call for Primary",
        "12T10:00 eve: ada put you on call for Primary",
        "12T10:00 mara: ada put eve on call for Primary",
    ]
    assert body_for(eve, "oncall.override").splitlines() == [
        "You are on call from Tue 12 Jan, 10:00 UTC until Wed 13 Jan, 09:00 UTC, in place of mara.",
        "You are on call from Wed 13 Jan, 09:00 UTC until Wed 13 Jan, 12:00 UTC, in place of dan.",
    ]
    overrides.delete_override(eve, override)
    assert notices(12, 12) == [
        "12T11:00 dan: eve withdrew their override for Primary",
        "12T11:00 eve: You withdrew your override for Primary",
        "12T11:00 mara: eve withdrew their override for Primary",
    ]
    assert body_for(member, "oncall.override").startswith("You are on call from Tue 12 Jan, 11:00 UTC")


def test_an_override_that_is_made_early_has_its_reminder_too(notices, schedule, eve):
    terms = {"person": "eve", "starts_at": january(12, 14), "ends_at": january(12, 18)}
    overrides.create_override(eve, schedule, terms)
    assert notices(12, 20) == [
        "12T10:00 eve: You took a shift for Primary",
        "12T10:00 mara: eve covers your shift for Primary",
        "12T13:00 eve: You are on call for Primary from Tue 12 Jan, 14:00 UTC",
        "12T17:00 mara: You are on call for Primary from Tue 12 Jan, 18:00 UTC",
    ]


def test_a_sweep_with_nothing_due_is_one_query(notices):
    notices(12, 11)
    with CaptureQueriesContext(connection) as queries:
        follow_schedules()
    assert len(queries) == 1
