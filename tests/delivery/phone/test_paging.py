"""The phone channel from an event to the gateway."""

from datetime import timedelta
from threading import Event
from urllib.parse import unquote

import pytest
from django.test import Client
from django.utils import timezone

from apps.alerts import services as alerts
from apps.delivery import phone_sends
from apps.delivery.courier import slots
from apps.delivery.gateways import update_gateway
from apps.delivery.health import failing_channels, watch_channels
from apps.dispatch.due.summaries import send_summaries
from apps.dispatch.pipeline import caps
from tests.support.alerts import FIRING, act, fire, from_alertmanager, post_resolve, state_of, told
from tests.support.delivery import deliver, draining, lines_on, new_courier
from tests.support.events import post
from tests.support.people import API, add_member
from tests.support.phone import add_gateway, add_phone, ntfy_at, sms_at
from tests.support.rules import BREAKDOWN, add_rule, ledger, people

CUSTOMER = {"from_event": ["customer"], "outsiders": True}


@pytest.fixture
def gateway(member, receiver):
    """Mara has a contact on it."""
    return add_phone(member, add_gateway(ntfy_at(receiver))).gateway


def page(workspace, person, event=FIRING):
    return add_rule(workspace, event=event, channels=["phone"], recipients=people(person))


def test_an_alert_rings_its_button_acknowledges_and_its_end_follows(gateway, workspace, member, receiver):
    page(workspace, member)
    alert = fire(workspace, level="urgent")
    deliver()
    Client().post(receiver.requests[0].headers["X-Actions"].split(", ")[2])
    assert state_of(alert) == ("acknowledged", "mara")

    post_resolve(workspace, level="urgent", title="Disk is full")
    deliver()

    heard = [
        (one.json["title"], one.headers.get("X-Priority"), "X-Actions" in one.headers)
        for one in receiver.requests
    ]
    assert heard == [("Disk is full", "max", True), ("Resolved: Disk is full", None, False)]


def test_each_contact_fails_and_is_replayed_alone(
    gateway, workspace, member, as_admin, receiver, make_receiver
):
    other = make_receiver()
    add_phone(member, add_gateway(ntfy_at(other), "other"))
    page(workspace, member, BREAKDOWN)
    other.answer(403)
    post(workspace, BREAKDOWN)
    deliver()
    first, second = lines_on("phone")
    assert (first.outcome, second.outcome) == ("delivered", "failed")

    assert as_admin.post(f"{API}/channels/{second.channel_id}/replay", {}).status_code < 300
    deliver()

    assert [line.outcome for line in lines_on("phone")] == ["delivered"] * 2
    assert (len(receiver.requests), len(other.requests)) == (1, 2)


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_gateway_that_hangs_holds_up_no_other(
    gateway, workspace, member, receiver, make_receiver, monkeypatch
):
    monkeypatch.setattr(slots, "DEVICE_SLOTS", 4)
    hanging, release, noor = make_receiver(), Event(), add_member(workspace, "noor")
    hanging.always(body=lambda _: str(release.wait(60)))
    down = add_gateway(ntfy_at(hanging), "down")
    for number in range(3):
        add_phone(noor, down, f"noor-{number}")
    page(workspace, noor)
    add_rule(workspace, "Vans", channels=["phone"], recipients=people(member))
    fire(workspace, level="urgent")

    with draining(new_courier()):
        try:
            hanging.wait_for(2)
            post(workspace, BREAKDOWN, level="urgent")
            receiver.wait_for(1, timeout=8)
            under_way = len(hanging.requests)
        finally:
            release.set()

    assert (under_way, len(hanging.requests)) == (2, 3)


def test_the_catalog_uses_it_only_by_choice_and_a_rule_unless_it_is_off(
    gateway, workspace, member, as_member
):
    def choose(on):
        types = [{"type": type_, "phone": on} for type_ in ("other", "fleet")]
        as_member.patch(f"{API}/preferences", {"types": types})
        results = [post(workspace, name, subject=str(on)) for name in ("van.late", BREAKDOWN)]
        return [bool(ledger(result, channel_name="phone")) for result in results]

    page(workspace, member, BREAKDOWN)
    assert [choose(on) for on in (None, True, False)] == [[False, True], [True, True], [False, False]]


def test_what_is_past_the_cap_comes_as_one_summary(gateway, workspace, member, receiver, clock, monkeypatch):
    monkeypatch.setattr(caps, "CAP", 1)
    page(workspace, member, BREAKDOWN)
    for van in range(3):
        post(workspace, BREAKDOWN, subject=f"van/{van}", title=f"Van {van}")
    deliver()
    clock.shift(timedelta(minutes=1))
    send_summaries()
    deliver()

    assert [one.json["title"] for one in receiver.requests] == [
        "Van 0",
        "2 notifications past your hourly cap",
    ]


def test_a_hand_over_rings_and_the_daily_reminder_does_not(gateway, workspace, admin, member, after):
    repeated = from_alertmanager("firing", start=0)
    act(alerts.hand_over, admin, fire(workspace, **repeated), "mara")
    after(minutes=1)
    fire(workspace, **repeated)
    after(days=1)

    assert ("phone", "mara") in told("alert.assigned")
    assert told("alert.reminder") == [("in-app", "mara")]


def test_a_gateway_that_is_down_makes_the_channel_fail(gateway, workspace, member, receiver, clock):
    page(workspace, member, BREAKDOWN)
    receiver.always(503)
    post(workspace, BREAKDOWN)
    for _ in range(3):
        deliver()
        clock.shift(timedelta(minutes=3))
    watch_channels(timezone.now())

    assert [one.channel.name for one in failing_channels(timezone.now())] == ["phone"]


def test_the_channels_test_goes_to_ones_own_contacts_and_is_counted(
    gateway, workspace, admin, as_admin, receiver, monkeypatch
):
    monkeypatch.setitem(phone_sends.TESTS_BY_PERSON, phone_sends.HOUR, 1)
    test = f"{API}/channels/{workspace.channels.get(kind='phone').pk}/test"
    assert as_admin.post(test).json()["detail"] == "The person has no confirmed phone contact."
    add_phone(admin, gateway)
    assert as_admin.post(test).json() == {"ok": True, "status": None, "detail": "ntfy: sent."}
    assert as_admin.post(test).status_code == 429
    assert [one.json["topic"] for one in receiver.requests] == ["ada"]


def test_numbers_in_the_event_go_by_the_first_gateway_that_is_open_to_outsiders(
    gateway, workspace, member, receiver, make_receiver, with_email
):
    sms = add_gateway(sms_at(receiver), "SMS", outsiders=True)
    add_gateway(sms_at(make_receiver()), "Later", outsiders=True)
    add_phone(member, sms, "+12025550101")
    add_phone(add_member(workspace, "left", active=False), sms, "+12025550102")
    add_rule(workspace, channels=["phone"], recipients=CUSTOMER)
    named = [
        "+1 (202) 555-0143",
        "0012025550143",
        "+1 202 555 0101",
        "+12025550102",
        "555-0199",
        "+1@example.com",
    ]

    result = post(workspace, BREAKDOWN, title="Your van is late", data={"customer": named})
    deliver()

    assert sorted(whom for _, whom, _ in ledger(result, channel_name="phone")) == [
        "+12025550143",
        "mara",
        "mara",
    ]
    [theirs] = [one for one in receiver.requests if unquote(one.path) == "/sms/+12025550143"]
    assert theirs.json["message"] == "Your van is late"


def test_a_number_is_nobody_unless_the_rule_and_a_gateway_both_allow_it(
    workspace, operator, receiver, with_email
):
    def lines(van):
        result = post(workspace, BREAKDOWN, subject=van, data={"customer": "+12025550143"})
        return [
            (line.name, line.channel_name)
            for line in lines_on("phone") + lines_on("email")
            if str(line.event_id) == result.uid
        ]

    sms = add_gateway(sms_at(receiver))
    add_rule(workspace, "Open", channels=["phone", "email"], recipients=CUSTOMER)
    add_rule(workspace, "By email", channels=["email"], recipients=CUSTOMER)
    add_rule(workspace, "Members only", channels=["phone"], recipients={"from_event": ["customer"]})
    assert lines("van/1") == []

    update_gateway(operator, sms, outsiders=True)
    assert lines("van/2") == [("Open", "phone")]


def test_an_outsider_past_the_cap_is_skipped(workspace, receiver, monkeypatch):
    monkeypatch.setattr(caps, "CAP", 1)
    add_gateway(sms_at(receiver), outsiders=True)
    add_rule(workspace, channels=["phone"], recipients=CUSTOMER)

    *_, last = (post(workspace, BREAKDOWN, subject=van, data={"customer": "+12025550143"}) for van in "12")

    assert ledger(last) == [("phone", "+12025550143", "hourly_cap")]
    assert "hourly cap" in last.warnings[0]
