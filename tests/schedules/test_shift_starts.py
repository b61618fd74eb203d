"""Whoever comes on call is given the open alerts that the schedule was paged for."""

from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from apps.alerts import services as alerts
from apps.alerts import shift_starts
from apps.alerts.upkeep import tend_alerts
from apps.catalog.models import UnsubscribedType
from apps.delivery.models import Line
from apps.dispatch.pipeline import caps
from apps.events.models import News, Page
from apps.schedules.overrides import create_override
from apps.schedules.services import create_schedule, update_schedule
from apps.silences.services import end_silence
from apps.workspaces.members import remove_member
from apps.workspaces.settings_version import settings_changed
from tests.support.alerts import (
    FIRING,
    RESOLVED,
    act,
    clear_all,
    fire,
    post_resolve,
    state_of,
    titles,
    told,
    unread,
)
from tests.support.clock import pass_time
from tests.support.delivery import deliver
from tests.support.muting import add_silence
from tests.support.rules import add_rule, people, steps
from tests.support.schedules import daily, january, on_call

GIVEN = News.CAME_ON_CALL


@pytest.fixture
def until(clock, workspace, schedule):
    """A rule pages the schedule. Lets time pass, and returns who has been given an alert so far."""
    add_rule(workspace, "Pager", FIRING, recipients=on_call(schedule))

    def until(*time):
        pass_time(clock, datetime.fromisoformat(january(*time)))
        return [person for _, person in told(GIVEN, channel_name="in-app")]

    return until


def test_the_new_person_is_paged_can_take_the_alert_and_hears_of_its_end(workspace, until, dan):
    alert = fire(workspace)
    assert until(13, 8, 59) == []
    assert until(13, 9) == until(13, 20) == ["dan"]
    assert titles(GIVEN) == ["Still open for Primary: Disk is full"]
    assert GIVEN in unread(dan)
    assert state_of(alert) == ("open", None)
    assert Page.objects.filter(person=dan).count() == 1

    clear_all(dan)
    assert state_of(alert) == ("acknowledged", "dan")
    post_resolve(workspace)
    assert ("in-app", "dan") in told(RESOLVED)


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_the_email_has_the_link_to_acknowledge_despite_unsubscribing(workspace, mailbox, until, dan, client):
    UnsubscribedType.objects.create(member=dan.memberships.get(), type="alerts")
    settings_changed(workspace)
    alert = fire(workspace)
    until(13, 9)
    deliver()
    [mail] = [one for one in mailbox.messages if "Still open for Primary" in one["Subject"]]
    assert mail["To"] == "dan@example.com"
    assert "/acknowledge/" in mail.get_body("plain").get_content()

    client.force_login(dan)
    assert "Whoever came on call was given it." in client.get(f"/alerts/{alert.pk}").text


def test_only_open_alerts_that_the_schedule_was_paged_for_are_given(
    workspace, until, schedule, admin, member
):
    act(alerts.acknowledge, member, fire(workspace, "taken"))
    fire(workspace, "over")
    post_resolve(workspace, "over")
    later = steps((7 * 24 * 60, on_call(schedule)))
    add_rule(workspace, "Slow", "trip.failed", recipients=people(admin), escalation=later)
    fire(workspace, "not yet", "trip.failed")
    assert until(13, 10) == []


@pytest.mark.parametrize("way", ["override", "edit", "leaver"])
def test_a_change_gives_the_alerts_at_once(workspace, until, schedule, admin, member, way):
    fire(workspace)
    until(12, 11)
    if way == "override":
        create_override(admin, schedule, {"person": "dan", "ends_at": january(12, 18)})
    elif way == "edit":
        update_schedule(admin, schedule, {"rotations": [daily("dan")]})
    else:
        remove_member(admin, member.memberships.get())
    assert until(12, 11) == ["dan"]


@pytest.mark.parametrize("way", ["gives it back", "leaves"])
def test_an_alert_that_is_open_again_goes_to_whoever_has_come_on_call(workspace, until, admin, member, way):
    alert = fire(workspace)
    act(alerts.acknowledge, member, alert)
    assert until(13, 10) == []
    if way == "leaves":
        remove_member(admin, member.memberships.get())
        tend_alerts(timezone.now())
    else:
        act(alerts.give_back, member, alert)

    assert until(13, 11) == ["dan"]


def test_giving_back_pages_nobody_who_gets_an_item_back_gave_it_or_silenced_it(workspace, until, admin, dan):
    def take_and_give_back(person):
        act(alerts.acknowledge, person, alert)
        act(alerts.give_back, person, alert)

    alert = fire(workspace)
    take_and_give_back(admin)
    assert until(13, 10) == ["dan"]
    take_and_give_back(dan)
    add_silence(workspace, admin)
    take_and_give_back(admin)
    assert until(13, 12) == ["dan"]

    take_and_give_back(admin)
    assert (until(13, 13), unread(dan).count(GIVEN)) == (["dan", "dan"], 1)


def test_an_alert_from_a_gap_goes_to_the_first_who_comes_on_call(workspace, until, schedule, admin):
    update_schedule(admin, schedule, {"rotations": [daily("eve", window={"start": "18:00", "end": "20:00"})]})
    fire(workspace)
    assert until(12, 18) == ["eve"]


def test_someone_who_has_it_a_second_time_has_one_unread_item(workspace, until, dan):
    fire(workspace)
    assert until(16, 9) == ["dan", "dan", "eve", "mara"]
    assert unread(dan).count(GIVEN) == 1


def test_someone_who_was_just_paged_is_not_paged_again(clock, workspace, until):
    until(13, 8, 59)
    add_rule(workspace, "Also", FIRING, recipients={"from_event": ["also"]})
    fire(workspace, "named", data={"also": "dan"})
    clock.move_to(january(13, 9, 30), tick=False)
    fire(workspace, "while the workers were down")
    assert until(13, 10) == []


def test_an_alert_that_is_committed_just_after_the_handover_is_given_too(clock, workspace, until):
    until(13, 9)
    clock.shift(timedelta(seconds=-1))
    fire(workspace)
    assert until(13, 9, 1) == ["dan"]


def test_two_shifts_that_start_together_give_an_alert_once(workspace, until, admin):
    second = create_schedule(admin, workspace, {"name": "Second", "rotations": [daily("eve", "mara", "dan")]})
    add_rule(workspace, "Second", FIRING, recipients=on_call(second))
    fire(workspace)
    assert until(13, 10) == ["dan"]


def test_a_silenced_alert_is_given_when_the_silence_ends(workspace, until, admin):
    fire(workspace)
    until(13, 8, 59)
    silence = add_silence(workspace, admin, name=FIRING)
    assert until(13, 9, 1) == []
    end_silence(admin, silence)
    assert until(13, 9, 2) == ["dan"]


def test_an_alert_that_a_silence_withheld_pages_the_new_person_once(workspace, until, admin, dan):
    fire(workspace)
    until(13, 8, 59)
    add_silence(workspace, admin, minutes=2, name=FIRING)
    fire(workspace, level="urgent")
    assert until(13, 9, 3) == []
    assert Page.objects.filter(person=dan).count() == 1


def test_a_storm_is_given_in_batches_with_the_urgent_first_and_is_capped(
    with_email, workspace, until, monkeypatch
):
    for number in range(4):
        fire(workspace, f"db-{number}", level="urgent" if number else "info")
    until(13, 8, 59)
    monkeypatch.setattr(shift_starts, "KEYS_AT_ONCE", 3)
    monkeypatch.setattr(caps, "CAP", 2)
    assert until(13, 9) == ["dan"] * 4
    mails = Line.objects.filter(event__name=GIVEN, channel_name="email").order_by("pk")
    assert [(one.urgent, one.reason) for one in mails] == [
        (True, ""),
        (True, ""),
        (True, "hourly_cap"),
        (False, ""),
    ]
