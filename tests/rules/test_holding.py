from datetime import timedelta

import pytest
from django.utils import timezone

from apps.delivery.models import Line
from apps.dispatch.pipeline import ingest
from apps.events.models import Event
from apps.inbox.models import Item
from apps.rules.models import Unsubscribed
from apps.rules.services import follow_change
from apps.workspaces.access import System
from apps.workspaces.members import remove_member
from apps.workspaces.settings_version import settings_changed
from tests.support.events import incoming, post
from tests.support.rules import BREAKDOWN, OFFICE_HOURS, add_rule, catch_up, ledger, people

pytestmark = pytest.mark.usefixtures("with_email")

NIGHT, MORNING = "2027-01-12T23:00:00Z", "2027-01-13T07:00:00Z"


@pytest.fixture
def rule(workspace, member, clock):
    clock.move_to(NIGHT, tick=False)
    return add_rule(workspace, recipients=people(member), channels=["email"], window=OFFICE_HOURS)


def change(rule, **fields):
    vars(rule).update(fields)
    rule.save()
    settings_changed(rule.workspace)
    follow_change(rule, timezone.now())


def outcomes(result):
    return [outcome for *_, outcome in ledger(result)]


def test_outside_the_window_the_item_is_held_too_and_all_go_once_in_order(workspace, rule, clock):
    results = ingest(workspace, [incoming(BREAKDOWN, title=str(number)) for number in range(3)])
    catch_up()
    assert (outcomes(results[0]), Item.objects.count()) == (["held", "held"], 0)

    clock.move_to(MORNING, tick=False)
    catch_up()
    catch_up()
    assert outcomes(results[0]) == ["delivered", "sending"]
    assert list(Item.objects.order_by("pk").values_list("event__title", flat=True)) == ["0", "1", "2"]


def test_for_shifts_it_is_skipped_and_starts_no_cooldown(workspace, rule, clock):
    change(rule, window={**OFFICE_HOURS, "outside": "skip"}, cooldown_seconds=86_400)
    assert outcomes(post(workspace, BREAKDOWN)) == ["outside_window"] * 2

    clock.move_to(MORNING, tick=False)
    assert post(workspace, BREAKDOWN).items == 1


def test_a_window_holds_back_nothing_that_the_catalog_grants(workspace, admin, rule, clock):
    change(rule, event="alert.firing", recipients=people(admin))
    result = post(workspace, "alert.firing")
    assert outcomes(result) == ["delivered", "sending", "held", "held"]

    clock.move_to(MORNING, tick=False)
    catch_up()
    assert outcomes(result) == ["delivered", "sending", "duplicate", "duplicate"]
    assert len(Item.objects.get().causes) == 2


def test_a_held_line_never_costs_a_live_one(workspace, member, rule):
    add_rule(workspace, "Nights", recipients=people(member), channels=["email"])

    assert outcomes(post(workspace, BREAKDOWN)) == ["held", "held", "delivered", "sending"]


def test_the_cap_applies_at_release(workspace, rule, clock):
    for _ in range(6):
        ingest(workspace, [incoming(BREAKDOWN)] * 10)
        clock.shift(timedelta(hours=1))
    clock.move_to(MORNING, tick=False)
    catch_up()

    assert Item.objects.filter(event__name=BREAKDOWN).count() == 60
    assert Line.objects.filter(outcome="held", reason="hourly_cap").count() == 10


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"window": None}, ["delivered", "sending"]),
        ({"window": {**OFFICE_HOURS, "end": "23:30"}}, ["delivered", "sending"]),
        ({"window": {**OFFICE_HOURS, "outside": "skip"}}, ["outside_window"] * 2),
        ({"enabled": False}, ["rule_off"] * 2),
    ],
)
def test_what_is_held_follows_a_change_of_the_rule(workspace, rule, fields, expected):
    result = post(workspace, BREAKDOWN)
    change(rule, **fields)
    catch_up()

    assert outcomes(result) == expected


def test_a_later_window_moves_what_is_held(workspace, rule):
    post(workspace, BREAKDOWN)
    change(rule, window={**OFFICE_HOURS, "start": "09:30"})

    assert {line.due_at.isoformat() for line in Line.objects.all()} == {"2027-01-13T09:30:00+00:00"}


def test_a_person_removed_meanwhile_costs_only_their_own_lines(workspace, admin, member, rule, clock):
    change(rule, recipients=people(admin, member), channels=[])
    result = post(workspace, BREAKDOWN)
    remove_member(System.COMMAND_LINE, member.memberships.get())
    clock.move_to(MORNING, tick=False)
    catch_up()

    assert ledger(result) == [("in-app", "ada", "delivered"), ("in-app", "mara", "recipient_gone")]


def test_an_event_that_cannot_be_released_holds_up_no_other_and_is_not_lost(workspace, member, rule, clock):
    results = ingest(workspace, [incoming(BREAKDOWN)] * 5)
    broken = Event.objects.get(uid=results[1].uid)
    damaged = Item.objects.create(
        workspace=workspace, event=broken, recipient=member, level=0, causes=7, created_at=timezone.now()
    )
    clock.move_to(MORNING, tick=False)
    with pytest.raises(TypeError, match=results[1].uid):
        catch_up()
    assert [outcomes(result)[0] for result in results] == ["delivered", "held", *["delivered"] * 3]

    damaged.delete()
    catch_up()
    assert outcomes(results[1]) == ["delivered", "sending"]


def test_a_held_line_of_any_policy_is_released(workspace, rule, clock):
    result = post(workspace, BREAKDOWN)
    Line.objects.update(policy="route")
    clock.move_to(MORNING, tick=False)
    catch_up()

    assert outcomes(result) == ["delivered", "sending"]


def test_an_outsider_who_unsubscribed_meanwhile_gets_nothing(workspace, rule, clock):
    change(rule, recipients={"from_event": ["driver"], "outsiders": True})
    result = post(workspace, BREAKDOWN, data={"driver": "kim@example.net"})
    Unsubscribed.objects.create(workspace=workspace, address="kim@example.net")
    settings_changed(workspace)
    clock.move_to(MORNING, tick=False)
    catch_up()

    assert ledger(result) == [("email", "kim@example.net", "opted_out")]
