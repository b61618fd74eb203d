import pytest

from apps.catalog.entries import create_entry
from apps.catalog.preferences import set_preferences
from apps.delivery.models import Channel, Line
from apps.events.models import Event
from apps.inbox.models import Item
from apps.workspaces.settings_version import settings_changed
from tests.support.events import post, reasons, route
from tests.support.people import add_member


@pytest.fixture(autouse=True)
def _people(workspace, admin, member, settings):
    settings.EMAIL = {"EMAIL_HOST": "127.0.0.1"}
    add_member(workspace, "gone", role="admin", active=False)


@pytest.fixture
def hook(workspace):
    channel = Channel.objects.create(workspace=workspace, name="hook", kind="webhook")
    settings_changed(workspace)
    return channel


def readers(result):
    return set(Item.objects.filter(event=result.uid).values_list("recipient__username", flat=True))


def sends(result):
    return set(
        Line.objects.filter(event=result.uid).values_list("channel_name", "recipient__username", "outcome")
    )


def choose(person, type_, **choices):
    by_channel = {channel.replace("_", "-"): value for channel, value in choices.items()}
    set_preferences(person.memberships.get(), {type_: by_channel})


@pytest.mark.parametrize(
    ("name", "to", "expected"),
    [
        ("alert.firing", "", {"ada"}),
        ("task.run_failed", "", {"ada", "mara"}),
        ("agent.run_failed", "mara", {"mara"}),
        ("agent.run_failed", "MARA@example.com", {"mara"}),
        ("trip.created", "", set()),
        ("not.listed", "", {None}),
        ("not.listed", "mara", {"mara"}),
    ],
)
def test_the_audience_decides_whose_inbox_it_reaches(workspace, name, to, expected):
    result = post(workspace, name, to=to)

    assert readers(result) == expected
    assert result.items == len(expected)


@pytest.mark.parametrize(
    ("fields", "attr"),
    [
        ({"name": "agent.run_failed"}, "to"),
        ({"name": "agent.run_failed", "to": "nobody"}, "to"),
        ({"name": "agent.run_failed", "to": "gone"}, "to"),
        ({"name": "alert.firing", "to": "ada"}, "to"),
        ({"name": "alert.firing", "profile": "unknown"}, "profile"),
    ],
)
def test_an_event_that_does_not_fit_its_entry_is_rejected(workspace, fields, attr):
    result = post(workspace, **fields)

    assert (result.status, result.errors[0].attr) == ("rejected", attr)
    assert not Event.objects.exists()


def test_title_and_level_default_to_the_catalogs_else_to_the_name_and_info(workspace):
    post(workspace, "task.run_failed")
    post(workspace, "not.listed")

    stored = Event.objects.order_by("uid").values_list("title", "level", "type")
    assert list(stored) == [("Task run failed", 2, "work"), ("not.listed", 0, "other")]


def test_recipients_are_worked_out_when_the_event_arrives(workspace):
    before = post(workspace, "alert.firing")
    add_member(workspace, "newcomer", role="admin")

    assert readers(post(workspace, "alert.firing")) == {"ada", "newcomer"}
    assert readers(before) == {"ada"}


def test_email_is_on_by_default_for_admins_types_alone(workspace):
    alert, task = post(workspace, "alert.firing"), post(workspace, "task.run_failed")

    assert sends(alert) == {("in-app", "ada", "delivered"), ("email", "ada", "sending")}
    assert {channel for channel, *_ in sends(task)} == {"in-app"}
    assert reasons(task) == {"email": "not_subscribed", "push": "not_subscribed"}


def test_a_person_can_turn_any_type_on_or_off(workspace, admin, member):
    choose(admin, "security", in_app=False, email=False)
    choose(member, "work", email=True)
    security, work = post(workspace, "security.last_owner"), post(workspace, "task.run_failed")

    assert sends(security) == set()
    assert reasons(security).items() >= {"in-app": "opted_out", "email": "opted_out"}.items()
    assert ("email", "mara", "sending") in sends(work)


def test_someone_who_cannot_be_reached_is_skipped_with_the_reason(workspace):
    silent = add_member(workspace, "silent", role="admin", email="")
    choose(silent, "alerts", push=True)
    post(workspace, "alert.firing")

    skipped = Line.objects.filter(outcome="skipped").values_list(
        "recipient__username", "channel_name", "reason"
    )
    assert set(skipped) == {("silent", "email", "no_address"), ("silent", "push", "no_device")}


def test_a_team_channel_gets_one_line_once_its_cell_is_on_whatever_people_chose(workspace, hook, member):
    assert reasons(post(workspace, "task.run_failed"))["hook"] == "cell_off"

    route(workspace, "work", hook)
    choose(member, "work", in_app=False, email=False)

    assert sends(post(workspace, "task.run_failed")) == {
        ("in-app", "ada", "delivered"),
        ("hook", None, "sending"),
    }


def test_a_channel_that_is_off_writes_no_line(workspace, hook, settings):
    settings.EMAIL = None
    Channel.objects.filter(pk=hook.pk).update(enabled=False)
    route(workspace, "alerts", hook)
    result = post(workspace, "alert.firing")

    assert sends(result) == {("in-app", "ada", "delivered")}
    assert reasons(result).items() >= {"hook": "channel_off", "email": "channel_off"}.items()


def test_a_personal_event_reaches_no_team_channel_even_in_a_type_that_does(workspace, admin, hook):
    create_entry(admin, workspace, name="work.review", type="work", audience="person")
    route(workspace, "work", hook)
    route(workspace, "other", hook)

    for name in ("work.review", "not.listed"):
        assert sends(post(workspace, name, to="mara")) == {("in-app", "mara", "delivered")}


def test_a_shared_item_always_reaches_the_inbox(workspace, admin):
    route(workspace, "other", "in-app", enabled=False)
    choose(admin, "other", in_app=False)

    assert readers(post(workspace, "not.listed")) == {None}
