from datetime import timedelta

import pytest
from django.utils import timezone

from apps.alerts import services as alerts
from apps.dispatch.pipeline import ingest
from apps.events.levels import Level
from apps.events.models import Event
from apps.events.reasons import Reason
from apps.inbox.models import Item
from apps.inbox.selectors import Reader
from apps.inbox.services import acknowledge
from apps.rules.models import Timer
from apps.rules.services import cancel_waiting
from apps.workspaces.models import Profile
from tests.support.events import incoming, post
from tests.support.people import add_member
from tests.support.rules import OFFICE_HOURS, add_rule, ledger, people

pytestmark = pytest.mark.usefixtures("with_email")

FAILED = "trip.failed"
SECOND_STEP = [("in-app", "ada", "delivered"), ("email", "ada", "sending")]


@pytest.fixture
def escalating(workspace, admin, member):
    def make(event=FAILED, **fields):
        escalation = {"timeout_seconds": 300, "recipients": people(admin), "channels": []}
        fields = {"recipients": people(member), "escalation": escalation, **fields}
        return add_rule(workspace, event=event, channels=["email"], **fields)

    return make


def read(person, profile="default"):
    acknowledge(Reader.of(person, profile), Item.objects.all())


def last_reason(result):
    return Event.objects.get(uid=result.uid).decisions[-1]["reason"]


def test_unacknowledged_it_escalates_once_at_urgent(workspace, admin, member, escalating, after):
    escalating(cooldown_seconds=3600)
    result = post(workspace, FAILED)
    assert Item.objects.get().escalates_at == timezone.now() + timedelta(minutes=5)

    after(seconds=299)
    assert ledger(result, step=1) == []
    after(seconds=1)
    after(hours=1)
    assert ledger(result, step=1) == SECOND_STEP
    items = Item.objects.values_list("recipient", "level", "is_escalation", "escalates_at")
    assert set(items) == {(member.pk, Level.ATTENTION, False, None), (admin.pk, Level.URGENT, True, None)}


@pytest.mark.parametrize("profile", ["default", "marketing"])
def test_acknowledged_in_minute_four_of_five_there_is_no_second_step(
    workspace, member, escalating, after, profile
):
    Profile.objects.create(name="marketing")
    escalating(recipients=people(member, add_member(workspace, "dan")))
    result = post(workspace, FAILED)
    after(minutes=4)
    read(member, profile)
    after(seconds=1)
    assert not Item.objects.filter(escalates_at__isnull=False).exists()

    after(minutes=5)
    assert (ledger(result, step=1), last_reason(result)) == ([], "acknowledged")


def test_whoever_has_read_it_outside_the_first_step_stops_nothing_and_gets_it_back(
    workspace, admin, escalating, after
):
    escalating("alert.firing")
    result = post(workspace, "alert.firing")
    read(admin)
    after(minutes=5)

    item = Item.objects.get(recipient=admin)
    assert (item.unread, item.level, item.is_escalation) == (True, Level.URGENT, True)
    assert ledger(result, step=1) == SECOND_STEP


def test_the_clock_starts_when_the_first_step_is_released(workspace, escalating, clock, after):
    escalating(window=OFFICE_HOURS)
    clock.move_to("2027-01-12T23:00:00Z", tick=False)
    result = post(workspace, FAILED)
    after(hours=9)
    assert ledger(result, step=1) == []

    after(minutes=5)
    assert ledger(result, step=1) == SECOND_STEP


def test_it_ignores_the_window(workspace, escalating, clock, after):
    escalating(window=OFFICE_HOURS)
    clock.move_to("2027-01-12T18:59:00Z", tick=False)
    result = post(workspace, FAILED)
    after(minutes=5)

    assert ledger(result, step=1) == SECOND_STEP


def test_a_capped_first_step_escalates_on_the_allowance_for_what_is_urgent(
    workspace, admin, escalating, after
):
    add_rule(workspace, "Noise", "stop.departed", recipients=people(admin), channels=["email"])
    ingest(workspace, [incoming("stop.departed")] * 50)
    escalating(recipients=people(admin))
    result = post(workspace, FAILED)
    after(minutes=5)

    assert [fate for *_, fate in ledger(result, channel_name="email")] == ["hourly_cap", "sending"]


def test_a_rule_turned_off_does_not_escalate_even_if_it_is_on_again(workspace, escalating, after):
    rule = escalating()
    result = post(workspace, FAILED)
    cancel_waiting(rule.pk, Reason.RULE_OFF, timezone.now())
    after(seconds=1)

    assert (ledger(result, step=1), last_reason(result)) == ([], "rule_off")
    assert (Timer.objects.count(), Item.objects.get().escalates_at) == (0, None)


def test_acknowledging_the_alert_itself_ends_it_at_once(workspace, member, escalating):
    escalating()
    result = post(workspace, FAILED)
    alerts.acknowledge(member.memberships.get(), result.uid)

    assert (Item.objects.get().escalates_at, last_reason(result)) == (None, "acknowledged")


@pytest.mark.parametrize(("reader", "pending"), [("member", 0), ("admin", 1)])
def test_clearing_a_shared_item_ends_it_only_for_the_first_step(
    workspace, escalating, after, request, reader, pending
):
    escalating("van.stuck")
    post(workspace, "van.stuck")
    assert Item.objects.get().recipient is None
    read(request.getfixturevalue(reader))
    after(seconds=1)

    assert Timer.objects.count() == Item.objects.exclude(escalates_at=None).count() == pending


def test_a_deleted_team_is_recorded_and_stops_nobody_else(workspace, member, escalating):
    escalating(recipients={**people(member), "teams": [404]})
    result = post(workspace, FAILED)

    assert (result.items, last_reason(result)) == (1, "recipient_unknown")
