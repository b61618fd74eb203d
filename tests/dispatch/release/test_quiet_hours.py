from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, time, timedelta
from threading import Barrier
from urllib.parse import urlsplit

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.catalog.preferences import Hours, preferences_of, set_preferences, set_quiet_hours
from apps.delivery.models import Line
from apps.dispatch.due.summaries import send_summaries
from apps.dispatch.pipeline import ingest
from apps.dispatch.pipeline.caps import CAP
from apps.inbox.models import Item
from apps.inbox.selectors import Reader
from apps.inbox.services import acknowledge
from apps.workspaces.models import Profile
from apps.workspaces.people import update_account
from apps.workspaces.settings_version import settings_changed
from tests.support.delivery import deliver, lines_on
from tests.support.events import incoming, post
from tests.support.muting import add_silence, keep_quiet
from tests.support.people import API, add_member
from tests.support.rules import add_rule, catch_up, ledger, people

MORNING = datetime(2027, 1, 13, 7, tzinfo=UTC)


@pytest.fixture(autouse=True)
def night(workspace, admin, clock, mailbox):
    keep_quiet(workspace, admin)
    clock.move_to("2027-01-12T23:59:30Z", tick=False)


@pytest.fixture
def morning(clock):
    def come():
        clock.move_to(MORNING, tick=False)
        send_summaries()

    return come


def fire(workspace, *titles, **fields):
    return ingest(workspace, [incoming("alert.firing", title=one, subject=one, **fields) for one in titles])


def choose(person, **by_type):
    set_preferences(person.memberships.get(), by_type)


def fates(channel="email"):
    return [line.reason or line.outcome for line in lines_on(channel)]


def subjects(mailbox):
    deliver()
    return [mail["Subject"] for mail in mailbox.messages]


def test_an_email_just_before_midnight_is_held_until_seven_and_then_goes_as_itself(
    workspace, mailbox, clock, morning
):
    fire(workspace, "Disk")
    clock.move_to(MORNING - timedelta(seconds=1), tick=False)
    catch_up()
    send_summaries()

    assert [(line.outcome, line.due_at) for line in lines_on("email")] == [("held", MORNING)]
    assert subjects(mailbox) == []
    morning()
    assert (subjects(mailbox), fates()) == (["Disk"], ["delivered"])


def test_what_is_urgent_does_not_wait(workspace, mailbox):
    fire(workspace, "Fire", level="urgent")

    assert subjects(mailbox) == ["Fire"]


def test_fired_and_resolved_in_one_night_neither_is_mailed_or_pushed(
    workspace, admin, mailbox, make_device, clock, morning
):
    phone = make_device(admin)
    choose(admin, alerts={"push": True})
    clock.move_to("2027-01-13T01:00:00Z", tick=False)
    fire(workspace, "Disk")
    clock.shift(timedelta(hours=1))
    post(workspace, "alert.resolved", subject="Disk")
    morning()

    assert (subjects(mailbox), phone.messages) == ([], [])
    assert fates("email") == fates("push") == ["resolved"]


def test_one_summary_of_what_is_unread_goes_to_each_channel_and_device(
    workspace, admin, mailbox, make_device, morning
):
    devices = [make_device(admin), make_device(admin)]
    choose(admin, alerts={"push": True})
    seen, *_ = fire(workspace, "Seen", "Queue<Van> & 🚚", "Disk")
    acknowledge(Reader(admin), Item.objects.filter(event=seen.uid))
    morning()
    send_summaries()

    assert subjects(mailbox) == ["2 notifications from your quiet hours"]
    text, html = (mailbox.messages[0].get_body([kind]).get_content() for kind in ("plain", "html"))
    assert "Queue<Van> & 🚚" in text
    assert "Queue&lt;Van&gt; &amp; 🚚" in html
    assert "Seen" not in text + html
    assert f"/inbox/{Item.objects.get(event__title='Disk').pk}" in text
    for device in devices:
        [push] = device.messages
        assert push["body"].endswith("• Queue<Van> & 🚚\n• Disk")
        assert push["url"].endswith("/inbox?workspace=acme&unread=true")
    assert fates() == ["already_read", "delivered", "delivered"]
    assert fates("push") == ["already_read"] + ["delivered"] * 4


def test_each_person_has_a_summary_of_their_own(workspace, mailbox, morning):
    bo = add_member(workspace, "bo", role="admin")
    keep_quiet(workspace, bo)
    first, *_ = fire(workspace, "A", "B", "C")
    Profile.objects.create(name="ops")
    acknowledge(Reader.of(bo, "ops"), Item.objects.filter(event=first.uid, recipient=bo))
    morning()
    deliver()

    counts = {mail["To"]: mail["Subject"].split()[0] for mail in mailbox.messages}
    assert counts == {"ada@example.com": "3", "bo@example.com": "2"}


def test_a_line_without_an_item_counts_as_unread(workspace, admin, mailbox, morning):
    choose(admin, alerts={"in-app": False})
    fire(workspace, "A", "B")
    morning()

    assert (Item.objects.count(), subjects(mailbox)) == (0, ["2 notifications from your quiet hours"])


def test_a_silence_or_an_opt_out_from_the_night_holds_in_the_morning(workspace, admin, mailbox, morning):
    fire(workspace, "A")
    post(workspace, "sync.run_with_losses")
    add_silence(workspace, admin, minutes=600, name="alert.*")
    choose(admin, sync={"email": False})
    morning()

    assert (subjects(mailbox), fates()) == ([], ["silenced", "opted_out"])


def test_a_retry_is_the_same_email_less_what_was_turned_off_since(workspace, admin, mailbox, clock, morning):
    fire(workspace, "A", "B")
    post(workspace, "sync.run_with_losses")
    mailbox.refuse()
    morning()
    deliver()
    choose(admin, sync={"email": False})
    clock.shift(timedelta(seconds=6))

    assert subjects(mailbox) == ["2 notifications from your quiet hours"]
    first = lines_on("email")[0]
    assert mailbox.messages[0]["Message-ID"].startswith(f"<msg_{first.event_id.hex}_{first.pk}@")
    assert [(line.reason or line.outcome, len(line.history)) for line in lines_on("email")] == [
        ("delivered", 2),
        ("delivered", 2),
        ("opted_out", 1),
    ]


def test_whoever_is_no_longer_an_admin_gets_only_the_rest(workspace, admin, mailbox, morning):
    add_rule(workspace, event="trip.failed", recipients=people(admin), channels=["email"])
    fire(workspace, "Secret")
    ingest(workspace, [incoming("trip.failed", subject=one) for one in "ab"])
    fire(workspace, "Secret too")
    morning()
    admin.memberships.update(role="member")
    settings_changed(workspace)

    assert subjects(mailbox) == ["2 notifications from your quiet hours"]
    assert b"Secret" not in mailbox.messages[0].raw
    assert fates() == ["no_longer_admin", "delivered", "delivered", "no_longer_admin"]


def test_one_click_turns_off_each_type_in_the_summary(workspace, admin, mailbox, client, morning):
    fire(workspace, "A")
    post(workspace, "sync.run_with_losses")
    morning()
    deliver()
    path = urlsplit(mailbox.messages[0]["List-Unsubscribe"].strip("<>")).path

    assert all(f"<strong>{type_}</strong>" in client.get(path).text for type_ in ("alerts", "sync"))
    client.post(path, {"List-Unsubscribe": "One-Click"})
    chosen = preferences_of(admin.memberships.get())
    assert {type_ for type_ in chosen if chosen[type_]["email"] is False} == {"alerts", "sync"}


def test_a_held_resolve_does_not_overtake_its_firing_nor_hold_up_the_summary(
    workspace, mailbox, clock, morning
):
    fire(workspace, "Disk", level="urgent")
    Line.objects.filter(channel_name="email").update(due_at=MORNING + timedelta(hours=1))
    post(workspace, "alert.resolved", subject="Disk", title="Disk")
    fire(workspace, "A", "B")
    morning()

    assert subjects(mailbox) == ["2 notifications from your quiet hours"]
    clock.shift(timedelta(hours=1))
    deliver()
    assert subjects(mailbox)[1:] == ["Disk", "Resolved: Disk"]


def test_changing_the_hours_or_the_zone_moves_what_is_held(workspace, admin, mailbox):
    [fired] = fire(workspace, "Disk")
    set_quiet_hours(admin.memberships.get(), Hours(time(22), time(9)))
    assert lines_on("email")[0].due_at == MORNING + timedelta(hours=2)
    update_account(admin, time_zone="Europe/Berlin")
    assert lines_on("email")[0].due_at == MORNING + timedelta(hours=1)

    set_quiet_hours(admin.memberships.get(), None)
    send_summaries()
    assert subjects(mailbox) == ["Disk"]
    assert ledger(fired, channel_name="email") == [("email", "ada", "delivered")]


def test_a_line_that_falls_due_within_the_hours_waits_on(workspace, clock):
    fire(workspace, "Disk")
    Line.objects.filter(outcome="held").update(due_at=MORNING - timedelta(hours=2))
    clock.move_to(MORNING - timedelta(hours=1), tick=False)
    send_summaries()

    assert [(line.outcome, line.due_at) for line in lines_on("email")] == [("held", MORNING)]


def test_a_storm_that_is_held_leaves_the_allowance_to_what_is_urgent(workspace, mailbox):
    fire(workspace, *map(str, range(CAP + 10)))
    fire(workspace, "Fire", level="urgent")

    assert subjects(mailbox) == ["Fire"]
    assert fates() == ["quiet_hours"] * (CAP + 10) + ["delivered"]


def test_the_ends_of_a_nights_storm_are_capped_and_cost_no_new_alert(workspace, morning):
    hosts = [str(number) for number in range(CAP + 10)]
    fire(workspace, *hosts)
    morning()
    deliver()
    ingest(workspace, [incoming("alert.resolved", subject=host) for host in hosts])
    fire(workspace, "Fire")

    assert fates()[len(hosts) :] == ["sending"] * CAP + ["hourly_cap"] * 10 + ["sending"]


@pytest.mark.parametrize(
    ("evening", "end", "due"),
    [
        ("2027-03-27T22:30Z", "07:00", "2027-03-28T05:00:00Z"),
        ("2027-03-27T22:30Z", "02:30", "2027-03-28T01:00:00Z"),
        ("2027-10-30T22:30Z", "07:00", "2027-10-31T06:00:00Z"),
        ("2027-10-30T22:30Z", "02:30", "2027-10-31T00:30:00Z"),
    ],
)
def test_they_end_by_the_persons_own_clock_when_it_changes(
    workspace, admin, as_admin, clock, evening, end, due
):
    clock.move_to(evening, tick=False)
    update_account(admin, time_zone="Europe/Berlin")
    as_admin.patch(f"{API}/preferences", {"quiet_hours": {"start": "22:00", "end": end}})
    fire(workspace, "Disk")

    assert [one["due_at"] for one in as_admin.get(f"{API}/deliveries?outcome=held").json()["results"]] == [
        due
    ]


def test_a_long_night_costs_few_queries_and_makes_one_short_email(workspace, mailbox, morning):
    fire(workspace, *[f"Disk {number}" for number in range(300)])
    with CaptureQueriesContext(connection) as queries:
        morning()
        deliver()

    assert subjects(mailbox) == ["300 notifications from your quiet hours"]
    assert "and 250 more" in mailbox.messages[0].get_body(["plain"]).get_content()
    assert len(queries) < 60


def test_a_summary_is_bounded_and_the_rest_make_another(workspace, mailbox, morning, monkeypatch):
    monkeypatch.setattr("apps.delivery.bundles.MOST_LINES", 3)
    fire(workspace, *"ABCDE")
    morning()

    assert sorted(subjects(mailbox)) == [f"{count} notifications from your quiet hours" for count in (2, 3)]


def test_a_pass_that_dies_midway_leaves_everything_held_for_the_next(workspace, mailbox, morning):
    def die_at_the_write(execute, sql, *rest):
        result = execute(sql, *rest)
        if sql.startswith("UPDATE delivery_line"):
            raise SystemExit
        return result

    fire(workspace, "A", "B")
    with connection.execute_wrapper(die_at_the_write), pytest.raises(SystemExit):
        morning()

    assert fates() == ["quiet_hours"] * 2
    morning()
    assert len(subjects(mailbox)) == 1


@pytest.mark.django_db(transaction=True)
@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer at a time.")
def test_two_workers_send_one_summary_of_lines_held_for_twenty_hours(
    workspace, admin, mailbox, make_device, clock
):
    def work(_):
        together.wait()
        send_summaries()
        deliver()
        connection.close()

    devices, together = [make_device(admin), make_device(admin)], Barrier(2)
    choose(admin, alerts={"push": True})
    set_quiet_hours(admin.memberships.get(), Hours(time(23), time(20)))
    fire(workspace, *"ABCDE")
    clock.shift(timedelta(hours=20, seconds=30))
    with ThreadPoolExecutor(2) as workers:
        list(workers.map(work, range(2)))

    assert subjects(mailbox) == ["5 notifications from your quiet hours"]
    assert [len(device.messages) for device in devices] == [1, 1]
