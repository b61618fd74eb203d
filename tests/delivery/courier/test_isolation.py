"""A fault in one lane, line or notice costs that one alone."""

import pytest
from django.db import connection

from apps.base.encryption import check_secrets
from apps.base.errors import Unavailable
from apps.delivery import failures, ordering
from apps.delivery.channels import update_channel
from apps.delivery.models import Channel, Lane, Line, channel_lane
from apps.events.models import Event
from apps.intake.publishing import publish_notices
from apps.workspaces.models import Notice
from apps.workspaces.notices import announce
from apps.workspaces.settings_version import settings_changed
from tests.support.delivery import add_hook, deliver, lines_on, post_many
from tests.support.events import post
from tests.support.pages import visitor
from tests.support.people import API, add_workspace
from tests.support.routes import add_route, list_tools, to_tool
from tests.support.rules import BREAKDOWN, add_rule, people


@pytest.fixture
def other(workspace, hook, make_receiver):
    return add_hook(workspace, make_receiver().url, "other")


def garble(row, column):
    with connection.cursor() as cursor:
        cursor.execute(f"UPDATE {row._meta.db_table} SET {column} = 'gAAAAgarbled' WHERE id = %s", [row.pk])


def standing(channel):
    return [line.outcome_label for line in lines_on(channel)]


@pytest.mark.parametrize("column", ["url", "secret", "headers"])
def test_a_channel_that_cannot_be_decrypted_fails_alone_and_says_why(
    workspace, hook, other, receiver, admin, as_admin, column
):
    garble(hook, column)
    settings_changed(workspace)
    post(workspace, "van.late")
    deliver()

    assert (standing(hook), standing(other), receiver.requests) == (["Retrying"], ["Delivered"], [])
    assert f"SECRET_KEY cannot open the {column}" in lines_on(hook)[0].why
    assert as_admin.get(f"{API}/channels").status_code == 200
    assert "SECRET_KEY cannot open" in visitor(admin).get(f"/settings/acme/channels/{hook.pk}").text


def test_a_new_url_mends_a_channel_that_cannot_be_decrypted(workspace, admin, hook, receiver, clock):
    garble(hook, "url")
    post(workspace, "van.late")
    deliver()
    update_channel(admin, hook, url=receiver.url)
    clock.shift(6)
    deliver()
    assert standing(hook) == ["Delivered"]


def test_saving_a_row_keeps_the_value_that_cannot_be_decrypted(hook, settings):
    key, settings.SECRET_KEY = settings.SECRET_KEY, "another"
    Channel.objects.get(pk=hook.pk).save()
    with pytest.raises(Unavailable):
        check_secrets()

    settings.SECRET_KEY = key
    assert Channel.objects.get(pk=hook.pk).url == hook.url


def test_a_device_that_cannot_be_decrypted_fails_alone(workspace, member, make_device):
    broken, _ = make_device(member), make_device(member)
    garble(broken.device, "keys")
    add_rule(workspace, recipients=people(member), channels=["push"])
    post(workspace, BREAKDOWN)
    deliver()
    assert standing("push") == ["Retrying", "Delivered"]


def test_a_connector_that_cannot_be_decrypted_is_not_called(workspace, admin, other, receiver):
    garble(list_tools(workspace, "note", granted_to=[admin], url=receiver.url), "headers")
    add_route(admin, workspace, to_tool("crm__note"))
    post(workspace, "van.late")
    deliver()

    assert "SECRET_KEY cannot open the headers" in Line.objects.get(policy="route").why
    assert (standing(other), len(receiver.requests)) == (["Delivered"], 1)


def test_a_lane_whose_destination_cannot_be_found_fails_alone(workspace, hook, other):
    post(workspace, "van.late")
    Line.objects.filter(channel=hook).update(lane="channel:unknown")
    deliver()

    assert (standing(hook), standing(other)) == (["Retrying"], ["Delivered"])
    assert "could not prepare the send (ValueError)" in lines_on(hook)[0].why


def test_a_line_that_cannot_be_prepared_fails_alone_in_its_lane(workspace, hook):
    post_many(workspace, 3)
    # A route's line without an author.
    Line.objects.filter(pk=lines_on(hook)[1].pk).update(policy="route")
    deliver()
    assert standing(hook) == ["Delivered", "Retrying", "Delivered"]


def test_a_lane_whose_lines_cannot_be_claimed_rests_and_counts_as_failing(workspace, hook, other):
    post(workspace, "van.late")
    Line.objects.filter(channel=hook).update(history=0, claimed_at=lines_on(hook)[0].created_at)
    deliver()

    assert standing(other) == ["Delivered"]
    assert Lane.objects.exclude(failing_since=None).exclude(paused_until=None).get().key == channel_lane(
        hook.pk
    )


@pytest.mark.parametrize(("module", "step"), [(failures, "report"), (ordering, "unblock")])
def test_results_are_recorded_though_what_follows_from_one_raises(
    workspace, hook, other, receiver, monkeypatch, module, step
):
    def break_on_a_failure(*arguments):
        if any(result.outcome == "failed" for result in arguments[-1]):
            raise RuntimeError

    monkeypatch.setattr(module, step, break_on_a_failure)
    receiver.always(400)
    post(workspace, "van.late")
    deliver()
    assert (standing(hook), standing(other)) == (["Failed"], ["Delivered"])


def test_a_notice_that_raises_is_kept_and_holds_up_no_other(workspace, admin, stranger):
    name = "system.service_degraded"
    broken = Notice.objects.create(workspace=workspace, name=name, fields=["no fields"])
    for one in (workspace, add_workspace("elsewhere")):
        announce(one.pk, name, subject="broker")

    with pytest.raises(TypeError):
        publish_notices()
    assert (Event.objects.filter(name=name).count(), list(Notice.objects.all())) == (2, [broken])
