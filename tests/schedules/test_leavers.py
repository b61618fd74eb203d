"""People who leave a schedule's workspace or come back to it, and schedules that are edited or deleted."""

from datetime import timedelta

import pytest

from apps.events.models import Event
from apps.schedules.overrides import create_override
from apps.worker.clock import correct_future_times
from apps.workspaces import invitations
from apps.workspaces.bootstrap import bootstrap
from tests.support.alerts import FIRING, told
from tests.support.people import API
from tests.support.rules import add_rule, catch_up, people, steps
from tests.support.schedules import daily, january, on_call, path_of, shifts_between

PASSED_OVER = "system.on_call_passed_over"


@pytest.fixture
def shifts(schedule, as_admin):
    return lambda: shifts_between(as_admin, schedule, january(11), january(15))


@pytest.mark.parametrize("way", ["patch", "delete"])
def test_the_next_person_takes_a_leavers_shifts_and_admins_are_told(
    with_email, schedule, as_admin, shifts, way
):
    getattr(as_admin, way)(f"{API}/members/mara", {"active": False})
    catch_up()
    assert shifts() == [
        "eve 11T09:00 12T09:00",
        "mara 12T09:00 12T10:00",
        "dan 12T10:00 14T09:00",
        "eve 14T09:00 15T09:00",
    ]
    assert told(PASSED_OVER) == [("email", "ada"), ("in-app", "ada")]
    assert Event.objects.get(name=PASSED_OVER).title == "mara is passed over in Primary"

    shown = as_admin.get(path_of(schedule)).json()
    assert shown["warnings"] == ["mara is not an active member, and is passed over."]
    assert shown["rotations"][0]["people"] == ["eve", "mara", "dan"]
    assert as_admin.patch(path_of(schedule), shown).json() == shown


def test_a_leaver_cannot_be_named_in_another_schedule(schedule, as_admin):
    as_admin.delete(f"{API}/members/mara")
    assert as_admin.post(f"{API}/schedules", {"name": "B", "rotations": [daily("mara")]}).status_code == 400


@pytest.mark.parametrize("way", ["invitation", "new account", "bootstrap"])
def test_someone_who_joins_again_has_their_place_from_then_on(
    clock, workspace, admin, member, as_admin, shifts, way
):
    member.set_unusable_password()
    member.address_unproven = way == "new account"
    member.save()
    as_admin.delete(f"{API}/members/mara")
    clock.shift(timedelta(hours=2))
    if way == "bootstrap":
        bootstrap("mara@example.com", "acme")
    else:
        invited = invitations.invite(admin, workspace, "mara", "member", email="mara@example.com")
        if way == "invitation":
            invitations.accept_as(member, invited.invitation_url.rpartition("/")[2])
    assert shifts()[1:4] == ["mara 12T09:00 12T10:00", "dan 12T10:00 12T12:00", "mara 12T12:00 13T09:00"]


def test_a_leaver_whose_override_is_over_was_still_on_call_in_it(
    clock, workspace, schedule, admin, as_admin, shifts
):
    as_admin.patch(path_of(schedule), {"rotations": [daily("dan")]})
    create_override(admin, schedule, {"person": "eve", "ends_at": january(12, 11)})
    clock.shift(timedelta(hours=2))
    before = shifts()
    as_admin.delete(f"{API}/members/eve")
    catch_up()
    assert "eve 12T10:00 12T11:00" in before
    assert (shifts(), told(PASSED_OVER)) == (before, [])


@pytest.mark.parametrize("then", ["the correction", "another edit"])
def test_an_edit_by_a_clock_that_was_ahead_counts_once_that_is_set_back(
    clock, schedule, as_admin, shifts, then
):
    clock.shift(timedelta(days=2))
    as_admin.patch(path_of(schedule), {"rotations": [daily("ada")]})
    clock.shift(timedelta(days=-2))
    if then == "the correction":
        correct_future_times()
    else:
        as_admin.patch(path_of(schedule), {"time_zone": "Asia/Tokyo"})
    assert shifts() == ["eve 11T09:00 12T09:00", "mara 12T09:00 12T10:00", "ada 12T10:00 15T09:00"]


def test_deleting_a_schedule_tells_admins_which_rules_paged_it(workspace, schedule, admin, as_admin):
    add_rule(workspace, "Pager", FIRING, recipients=people(admin), escalation=steps((5, on_call(schedule))))
    add_rule(workspace, "Other", FIRING, recipients=people(admin))
    assert as_admin.delete(path_of(schedule)).status_code == 204
    catch_up()
    assert told("system.schedule_deleted") == [("in-app", "ada")]
    assert Event.objects.get(name="system.schedule_deleted").body.endswith("tell now: Pager.")
