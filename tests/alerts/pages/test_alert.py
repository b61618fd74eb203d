from datetime import timedelta

import pytest
from django.utils import timezone

from apps.alerts import services, timeline
from apps.alerts.models import Activity
from apps.delivery.models import Line
from apps.silences.services import create_silence
from apps.workspaces.models import Member, Person
from apps.workspaces.settings_version import settings_changed
from tests.alerts.pages.reading import as_member_of, break_down, read, words
from tests.support.alerts import RESOLVED, fire, state_of
from tests.support.events import post
from tests.support.forms import form_in, strict_visitor
from tests.support.pages import queries_for, visitor
from tests.support.people import add_member
from tests.support.rules import BREAKDOWN, add_rule

HOSTILE = "<script>alert(1)</script>"


@pytest.fixture
def alert(workspace, paging):
    return break_down(workspace)


def page_of(alert):
    return f"/alerts/{alert.pk}"


def press(person, alert, do, /, **fields):
    return visitor(person).post(page_of(alert), {"do": do, **fields}, follow=True)


def story(person, alert):
    return read(person, page_of(alert)).partition("Timeline")[2]


def in_order(text, *parts):
    places = [text.index(part) for part in parts]
    return places == sorted(places)


def test_the_page_says_what_and_where_and_shows_no_fingerprint(workspace, admin):
    data = {
        "labels": {"alertname": "DiskFull", "instance": "db-1", "note": HOSTILE},
        "annotations": {"runbook_url": "https://wiki.example.com/disk"},
    }
    alert = fire(workspace, "0123456789abcdef", title=HOSTILE, body=HOSTILE, data=data)
    page = press(admin, alert, "note", text=HOSTILE)
    assert "instancedb-1" in words(page)
    assert 'href="https://wiki.example.com/disk"' in page.text
    assert "0123456789abcdef" not in words(page)
    assert HOSTILE not in page.text


def test_people_take_it_pass_it_on_give_it_back_and_resolve_it(member, bob, alert, clock):
    steps = [
        (member, "acknowledge", {}, ("acknowledged", "mara")),
        (member, "note", {"text": "A tow truck is coming"}, ("acknowledged", "mara")),
        (member, "hand-over", {"holder": member.pk, "person": bob.pk}, ("acknowledged", "bob")),
        (bob, "give-back", {"holder": bob.pk}, ("open", None)),
        (bob, "resolve", {}, ("resolved", None)),
    ]
    for person, do, fields, state in steps:
        clock.shift(1)
        assert press(person, alert, do, **fields).status_code == 200
        assert state_of(alert) == state
    told = ["bob resolved it.", "bob gave it back.", "Its new holder was told.", "mara handed it to bob."]
    assert in_order(story(member, alert), *told, "A tow truck", "mara acknowledged it.", "It opened.")


@pytest.mark.parametrize(
    ("do", "said"),
    [
        ("acknowledge", "bob has already taken this alert"),
        ("give-back", "bob has taken this alert meanwhile"),
        ("hand-over", "bob has taken this alert meanwhile"),
    ],
)
def test_a_stale_tab_is_told_who_has_it_and_changes_nothing(workspace, member, bob, alert, do, said):
    services.acknowledge(as_member_of(workspace, bob), alert.pk)
    page = press(member, alert, do, holder=member.pk, person=member.pk)
    assert page.status_code == 409
    assert in_order(words(page), said, "bob has it", "Take over")
    assert state_of(alert) == ("acknowledged", "bob")


@pytest.mark.parametrize("do", ["give-back", "hand-over"])
def test_a_press_that_waited_for_the_lock_leaves_the_new_holder(
    workspace, member, bob, alert, do, monkeypatch
):
    lock_alerts = services.lock_alerts

    def after_bob(alerts):
        alerts.update(state="acknowledged", acknowledged_by=bob)
        return lock_alerts(alerts)

    monkeypatch.setattr(services, "lock_alerts", after_bob)
    assert "bob has taken this alert meanwhile" in words(
        press(member, alert, do, holder="", person=member.pk)
    )


def test_a_double_click_on_hand_over_hands_it_over_once_and_without_a_warning(member, bob, alert):
    for _ in range(2):
        assert press(member, alert, "hand-over", holder="", person=bob.pk).status_code != 409
    assert Activity.objects.count() == 1


def test_a_note_that_comes_after_the_resolve_is_refused_and_still_on_the_page(workspace, member, bob, alert):
    services.resolve(as_member_of(workspace, bob), alert.pk)
    page = press(member, alert, "note", text="It was the alternator")
    assert page.status_code == 409
    assert in_order(words(page), "already resolved by bob", "It was the alternator")


def test_what_makes_no_sense_is_refused(member, stranger, alert):
    notes = [("note", {"text": text}) for text in (" ", "x" * 2001, "a\0b")]
    people = [("hand-over", {"person": person}) for person in ("", "bob", stranger.pk)]
    for do, fields in [*notes, *people, ("explode", {})]:
        assert press(member, alert, do, **fields).status_code == 400
    assert not Activity.objects.exists()


def test_a_double_click_adds_one_note(member, alert):
    client = strict_visitor(member)
    form = form_in(client.get(page_of(alert)), page_of(alert), "text")
    next(one for one in form.controls if one.name == "text").value = "On my way"
    assert [form.send(client).status_code for _ in range(2)] == [302, 302]
    assert Activity.objects.count() == 1


def test_a_holder_is_shown_by_their_new_name_and_can_be_relieved_once_they_have_left(
    workspace, member, bob, alert
):
    services.acknowledge(as_member_of(workspace, bob), alert.pk)
    Person.objects.filter(pk=bob.pk).update(username="robert")
    Member.objects.filter(person=bob).delete()
    settings_changed(workspace)
    assert in_order(read(member, page_of(alert)), "robert has left", "robert acknowledged it.")

    press(member, alert, "hand-over", holder=bob.pk, person=member.pk)
    assert state_of(alert) == ("acknowledged", "mara")


def test_the_timeline_says_who_was_told_how_in_each_step(member, alert, after):
    after(minutes=5)
    rows = ["The rule “On call” escalated it. In the inbox: bob", "People were told. In the inbox: mara"]
    assert in_order(story(member, alert), *rows, "It opened.")


def test_a_silenced_alert_told_nobody_until_the_silence_ended(workspace, admin, member, paging, after):
    create_silence(admin, workspace, {"name": "fleet.*", "ends_at": timezone.now() + timedelta(hours=1)})
    alert = break_down(workspace)
    assert "People were told" not in story(member, alert)

    after(hours=1)
    rows = ["People were told. In the inbox: mara", "The silence ended.", "ada silenced it until 11:00"]
    assert in_order(story(member, alert), *rows, "A silence kept it from people.")


def test_the_timeline_of_a_flapping_alert_ends_when_it_has_settled(workspace, admin, clock, after):
    for _ in range(3):
        alert = fire(workspace)
        after(seconds=10)
        post(workspace, RESOLVED, subject="db-1")
    assert "Unless it fires again, it ends at 10:10" in read(admin, page_of(alert))

    after(minutes=10)
    assert in_order(story(admin, alert), "It stayed resolved", "reported it as resolved", "and is flapping")


def test_a_member_sees_no_address_preset_route_or_failure_and_an_admin_gets_links(
    workspace, admin, member, alert
):
    for changed in (
        {"channel_name": "email", "address": "driver@example.org"},
        {"channel_name": "operators-bridge", "policy": "preset"},
        {"channel_name": "ticket-tool", "policy": "route"},
        {"channel_name": "broken-hook", "outcome": "failed"},
    ):
        line = Line.objects.filter(event=alert.pk, recipient=member).get()
        vars(line).update(id=None, recipient_id=None, **changed)
        line.channel = workspace.channels.filter(name=line.channel_name).first()
        line.save()
    hidden = ["driver@", "operators-bridge", "ticket-tool", "broken-hook", "/settings/acme/events/"]
    for_member, for_admin = (visitor(one).get(page_of(alert)).text for one in (member, admin))

    assert "By email: 1 outsider" in for_member
    assert [part for part in hidden if part in for_member] == []
    assert [part for part in hidden if part in for_admin] == hidden[2:]


@pytest.mark.slow
def test_the_page_stays_short_however_much_has_happened(workspace, member, paging, clock, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_EVENTS", 2)
    monkeypatch.setattr(timeline, "MOST_ACTIVITIES", 2)
    for number in range(6):
        add_member(workspace, f"driver{number}")
    add_rule(workspace, "Everyone", BREAKDOWN, recipients={"roles": ["member"]})
    counts = []
    for _ in range(6):
        clock.shift(timedelta(hours=2))
        alert = break_down(workspace)
        services.add_note(as_member_of(workspace, member), alert.pk, "Still there")
        counts.append(queries_for(visitor(member), page_of(alert)))
    text = read(member, page_of(alert))

    assert len(set(counts)) == 1
    assert [text.count(part) for part in ("It opened.", "It fired again.", "Still there")] == [1, 2, 2]
    assert "and 3 more" in text
    assert "is left out" in text
