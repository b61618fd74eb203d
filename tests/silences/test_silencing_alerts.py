"""Silencing one alert, and what becomes of the alerts that a silence keeps back."""

from datetime import timedelta

import pytest
from django.utils import timezone

from apps.alerts.services import acknowledge, resolve
from apps.base.errors import Conflict, Forbidden, Invalid
from apps.base.wake import Work, woken
from apps.catalog.entries import create_entry
from apps.events.models import Alert, Event
from apps.inbox.models import Item
from apps.rules.models import Timer
from apps.silences import services
from apps.silences.models import Silence
from tests.support.events import post
from tests.support.muting import add_silence
from tests.support.pages import SETTINGS, visitor
from tests.support.people import API, add_member, client_of
from tests.support.rules import BREAKDOWN, add_rule, catch_up, ledger, people

PAGE = f"{SETTINGS}/silences"
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


@pytest.fixture
def backup(workspace):
    return add_member(workspace, "bo")


@pytest.fixture
def page(workspace, member, backup):
    """Publishes an event for which a rule pages Mara, and ten minutes later Bo. Returns its alert."""

    def page(name=BREAKDOWN, **fields):
        escalation = {"timeout_seconds": 600, "recipients": people(backup)}
        if not workspace.rules.filter(event=name).exists():
            add_rule(workspace, name, name, recipients=people(member), escalation=escalation)
        return Event.objects.get(uid=post(workspace, name, **fields).uid).alert

    return page


def silence(person, alert, span=HOUR):
    member = alert.workspace.members.get(person=person)
    return services.silence_alert(member, alert, timezone.now() + span)


def is_silenced(workspace, name=BREAKDOWN, **fields):
    return Event.objects.get(uid=post(workspace, name, **fields).uid).silenced


def has_escalated(alert):
    catch_up()
    return Item.objects.filter(event__alert=alert, is_escalation=True).exists()


def test_whoever_was_paged_stops_the_escalation_until_they_end_their_silence(workspace, member, page, clock):
    alert = page(subject="van/7")
    own = silence(member, alert, DAY)
    clock.shift(HOUR)
    assert not has_escalated(alert)

    services.end_silence(member, own)

    assert has_escalated(alert)
    entries = workspace.audit.filter(action__startswith="silence").order_by("pk")
    assert list(entries.values_list("who", "action")) == [("mara", "silence.create"), ("mara", "silence.end")]


def test_only_an_admin_silences_for_more_than_a_day(admin, member, page):
    alert = page(subject="van/7")

    with pytest.raises(Invalid, match="up to a day"):
        silence(member, alert, DAY + timedelta(seconds=1))
    assert silence(admin, alert, 30 * DAY).ends_at == timezone.now() + 30 * DAY


def test_someone_in_a_later_step_may_silence_once_it_has_reached_them(backup, page, clock):
    alert = page(subject="van/7")
    with pytest.raises(Forbidden):
        silence(backup, alert)

    clock.shift(HOUR)
    catch_up()
    assert silence(backup, alert).author == backup


def test_a_member_ends_nobody_elses_silence_and_edits_none(workspace, admin, member, page):
    alert = page(subject="van/7")
    own, others, from_when_an_admin = (
        silence(member, alert),
        silence(admin, alert),
        add_silence(workspace, member),
    )

    for theirs in (others, from_when_an_admin):
        with pytest.raises(Forbidden):
            services.end_silence(member, theirs)
    with pytest.raises(Forbidden):
        services.update_silence(member, own, {"ends_at": timezone.now() + 30 * DAY})


def test_silencing_again_extends_the_silence_and_never_shortens_it(member, page):
    alert = page(subject="van/7")
    for span in (HOUR, DAY, HOUR):
        silence(member, alert, span)

    assert Silence.objects.get().ends_at == timezone.now() + DAY


def test_an_alert_without_a_subject_is_silenced_apart_from_others_of_its_name(workspace, member, page):
    van = {"title": "Broke down", "data": {"van": 7}}
    silence(member, page(**van))

    others = ({**van, "data": {"van": 8}}, {**van, "title": "Burns"}, {**van, "subject": "van/7"})
    assert is_silenced(workspace, **van)
    assert not any(is_silenced(workspace, **fields) for fields in others)


def test_the_trouble_stays_silenced_when_it_resolves_and_fires_again(workspace, member, page):
    silence(member, page("alert.firing", subject="disk"))
    post(workspace, "alert.resolved", subject="disk")

    assert is_silenced(workspace, "alert.firing", subject="disk")


def test_a_personal_alert_is_its_persons_to_silence_and_its_words_stay_private(
    workspace, admin, member, page
):
    about = {"subject": "diagnosis", "title": "Results"}
    for name, resolves in (("note.left", ""), ("note.gone", "note.left")):
        create_entry(
            admin, workspace, name=name, label=name, type="notes", audience="person", resolves=resolves
        )
    alert = page("note.left", to="mara", **about)
    with pytest.raises(Forbidden):
        silence(admin, alert)

    silence(member, alert)

    assert [is_silenced(workspace, "note.left", to=to, **about) for to in ("mara", "bo")] == [True, False]
    stored = str([*Silence.objects.values(), *workspace.audit.values()])
    assert not any(word in stored for word in about.values())


def test_a_security_alert_and_a_resolved_one_cannot_be_silenced(workspace, admin, page):
    name = workspace.catalog.filter(type="security").exclude(audience="person").first().name
    locked, over = page(name, subject="key"), page(subject="van/7")
    over = resolve(workspace.members.get(person=admin), over.pk)

    with pytest.raises(Invalid, match="never silenced"):
        silence(admin, locked)
    with pytest.raises(Conflict, match="resolved"):
        silence(admin, over)
    assert "silence-menu" not in visitor(admin).get(f"/inbox/{locked.pk}").text


# --- Editing, ending and deleting


def test_an_edit_frees_the_alerts_that_it_no_longer_covers_and_no_others(workspace, admin):
    wide = add_silence(workspace, admin)
    disk, cpu = (post(workspace, "alert.firing", subject=subject) for subject in ("disk", "cpu"))

    services.update_silence(admin, wide, {"subject": "disk"})
    catch_up()

    assert [("email", "ada", "sending") in ledger(one) for one in (disk, cpu)] == [False, True]


def test_an_edit_frees_the_escalations_that_it_no_longer_covers_and_moves_the_others(
    workspace, admin, page, clock
):
    kept, freed = page(subject="van/7"), page(subject="van/8")
    wide = add_silence(workspace, admin)
    clock.shift(HOUR / 2)
    catch_up()

    services.update_silence(admin, wide, {"subject": "van/7", "ends_at": timezone.now() + DAY})

    assert (has_escalated(kept), has_escalated(freed)) == (False, True)
    assert Timer.objects.get().due_at == wide.ends_at


@pytest.mark.parametrize(
    "change",
    [services.end_silence, services.delete_silence, lambda *given: services.update_silence(*given, {})],
)
def test_a_change_wakes_the_work_that_it_may_free(
    workspace, admin, change, django_capture_on_commit_callbacks
):
    asked = set()

    def note(work, **_):
        asked.add(work)

    woken.connect(note)
    with django_capture_on_commit_callbacks(execute=True):
        change(admin, add_silence(workspace, admin))
    woken.disconnect(note)

    assert asked == {Work.WITHHELD, Work.ESCALATE}


# --- Pages


def test_the_open_pages_of_alerts_hear_of_each_change(workspace, member, admin, page, monkeypatch):
    alert, nudged = page(subject="van/7"), []
    monkeypatch.setattr(services, "nudge_alerts", nudged.append)

    services.delete_silence(admin, services.end_silence(member, silence(member, alert)))

    assert nudged == [workspace.pk] * 3


@pytest.mark.slow
def test_the_pages_count_the_open_alerts_that_wait_for_the_end(workspace, admin, page, clock):
    page(subject="escalation is stopped")
    wide = add_silence(workspace, admin)
    page(subject="start is kept back")
    acknowledge(workspace.members.get(person=admin), page(subject="taken").pk)
    clock.shift(HOUR / 2)
    catch_up()

    assert "Keeps back 2 alerts" in visitor(admin).get(PAGE).text
    assert (
        "keeps back 2 open alerts. When it ends, those go out" in visitor(admin).get(f"{PAGE}/{wide.pk}").text
    )


@pytest.mark.slow
def test_a_paged_member_silences_from_their_item_and_ends_it_there(member, page):
    alert, client = page(subject="van/7"), visitor(member)
    item = f"/inbox/{alert.pk}"
    offered = client.get(item).text
    assert (f"/alerts/{alert.pk}/silence" in offered, "Until…" in offered) == (True, False)

    shown = client.post(f"/alerts/{alert.pk}/silence", {"for": "1 day", "next": item}, follow=True).text
    end = f"/silences/{Silence.objects.get().pk}/end"
    assert ("Silenced until" in shown, end in shown) == (True, True)

    assert "Silenced until" not in client.post(end, {"next": item}, follow=True).text


@pytest.mark.slow
def test_the_button_refuses_those_who_may_not_use_it_and_bad_input(admin, member, backup, stranger, page):
    alert = page(subject="van/7")
    theirs = silence(admin, alert)

    for person, pk in ((backup, alert.pk), (stranger, alert.pk), (member, "nonsense")):
        assert visitor(person).post(f"/alerts/{pk}/silence", {"for": "1 hour"}).status_code == 404
    assert "Choose 1 hour or" in visitor(member).post(f"/alerts/{alert.pk}/silence", follow=True).text
    for person, pk in ((member, theirs.pk), (stranger, theirs.pk), (member, 10**30)):
        assert visitor(person).post(f"/silences/{pk}/end").status_code == 302
    assert Silence.objects.get().state == "active"


def test_until_makes_a_silence_of_that_alert_alone(admin, page):
    alert, client = page(title="Broke down"), visitor(admin)
    assert f'name="alert" value="{alert.pk}"' in client.get(f"{PAGE}/new?alert={alert.pk}").text

    client.post(f"{PAGE}/new", {"alert": alert.pk, "ends_at": "2027-02-01T13:00"})

    assert Silence.objects.get().alert_key == Alert.objects.get().key


def ask_for_silence(person, span=HOUR, **changes):
    named = {"source": "api", "name": BREAKDOWN, "subject": "van/7", "ends_at": timezone.now() + span}
    return client_of(person).post(f"{API}/silences", named | changes)


def test_whoever_was_paged_silences_that_alert_over_the_api_and_ends_it(workspace, member, backup, page):
    page(subject="van/7")

    made = ask_for_silence(member, DAY, comment="The tow truck is coming").json()

    assert (made["one_alert"], made["comment"]) == (True, "The tow truck is coming")
    assert [is_silenced(workspace, subject=van) for van in ("van/7", "van/8")] == [True, False]
    end = f"{API}/silences/{made['id']}/end"
    assert client_of(backup).post(end).status_code == 403
    assert client_of(member).post(end).json()["state"] == "ended"


def test_the_api_refuses_a_member_any_wider_or_longer_silence(member, backup, page):
    page(subject="van/7")
    wider = [{"subject": ""}, {"source": None}, {"name": "fleet.*"}, {"subject": "van/8"}, {"name": [1]}]

    assert {ask_for_silence(member, **changes).status_code for changes in wider} == {403}
    assert ask_for_silence(backup).status_code == 403
    assert ask_for_silence(member, DAY + HOUR).json()["errors"][0]["attr"] == "ends_at"
    assert not Silence.objects.exists()
