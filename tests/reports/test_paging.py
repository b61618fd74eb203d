"""What counts as a page, and at which time."""

from datetime import timedelta
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django.utils import timezone

from apps.alerts import services
from apps.delivery.models import Device, Line
from apps.events.models import Alert, Page
from apps.silences.services import create_silence
from apps.worker.retention import prune
from tests.support.alerts import FIRING, act, add_paging_rule, add_pair, fire, post_resolve
from tests.support.events import post
from tests.support.rules import BREAKDOWN, OFFICE_HOURS, add_rule, people

pytestmark = pytest.mark.usefixtures("clock")


def paged():
    rows = Page.objects.values_list("at", "person__username")
    return [f"{at:%a %H:%M} {username}" for at, username in sorted(rows)]


def silence_for_an_hour(admin, workspace):
    create_silence(admin, workspace, {"name": FIRING, "ends_at": timezone.now() + timedelta(hours=1)})


def test_a_wave_is_one_page_whatever_its_rules_channels_and_devices(with_email, workspace, member):
    for number in range(2):
        Device.objects.create(person=member, name="Phone", endpoint_digest=str(number))
    add_rule(workspace, "One", FIRING, ["email", "push"], recipients=people(member))
    add_rule(workspace, "Another", FIRING, recipients=people(member))

    fire(workspace)

    assert Line.objects.filter(recipient=member).exclude(outcome="skipped").count() == 4
    assert paged() == ["Tue 10:00 mara"]


def test_each_step_pages_and_does_so_again_after_the_alert_was_given_back(workspace, admin, member, after):
    add_paging_rule(workspace, [member], [member, admin])
    alert = fire(workspace)
    after(minutes=5)
    act(services.acknowledge, member, alert)
    after(minutes=1)
    act(services.give_back, member, alert)
    after(minutes=5)

    assert paged() == ["Tue 10:00 mara", "Tue 10:05 ada", "Tue 10:05 mara", "Tue 10:11 ada", "Tue 10:11 mara"]


def test_the_catalog_a_hand_over_a_resolve_and_an_event_without_an_alert_page_nobody(
    workspace, admin, member
):
    add_rule(workspace, "Ends", "alert.resolved", recipients=people(member))
    add_rule(workspace, recipients=people(member))

    act(services.hand_over, admin, fire(workspace), "mara")
    post_resolve(workspace)
    post(workspace, BREAKDOWN)

    assert Line.objects.filter(recipient=member, outcome="delivered").count() == 3
    assert paged() == []


@pytest.mark.parametrize("audience", ["members", "shared"])
def test_someone_whom_a_rule_names_is_paged_though_the_catalog_tells_them_too(workspace, member, audience):
    add_pair(workspace, audience)
    add_rule(workspace, event="door.open", recipients=people(member))

    fire(workspace, name="door.open")

    assert paged() == ["Tue 10:00 mara"]


def test_a_held_wave_pages_when_it_goes_and_only_those_to_whom_it_brings_something(
    workspace, admin, member, after
):
    add_rule(
        workspace, event=FIRING, recipients=people(admin, member), window=OFFICE_HOURS | {"outside": "hold"}
    )
    after(hours=14)
    fire(workspace)
    fire(workspace, "over-by-morning")
    post_resolve(workspace, "over-by-morning")
    assert paged() == []

    after(hours=7)

    assert paged() == ["Wed 07:00 mara"]


def test_a_silenced_alert_pages_only_when_the_silence_ends(workspace, admin, member, after):
    add_rule(workspace, event=FIRING, recipients=people(member))
    silence_for_an_hour(admin, workspace)
    fire(workspace)
    assert paged() == []

    after(hours=1)

    assert paged() == ["Tue 11:00 mara"]


def test_pages_are_pruned_with_their_alert(workspace, member, after):
    add_rule(workspace, event=FIRING, recipients=people(member))
    fire(workspace)
    post_resolve(workspace)
    after(minutes=1)
    fire(workspace, "still-open")

    prune(timezone.now() + timedelta(days=91))

    assert paged() == ["Tue 10:01 mara"]


def test_the_upgrade_works_out_from_stored_rows_what_is_now_noted_at_once(workspace, admin, member, after):
    add_paging_rule(workspace, [member, admin], [member])
    alert = fire(workspace)
    for service in (services.acknowledge, services.give_back):
        after(minutes=5)
        act(service, member, alert)
    after(minutes=5)
    silence_for_an_hour(admin, workspace)
    for subject in ("db-2", "db-3", "db-3"):
        fire(workspace, subject)
    post_resolve(workspace, "db-3")
    after(hours=1)
    noted = Alert.objects.order_by("subject").values_list("firings", "first_acknowledged_at")
    before = paged(), list(noted)
    Page.objects.all().delete()
    Alert.objects.update(firings=0, first_acknowledged_at=None)

    migration = import_module("apps.alerts.migrations.0004_figures_of_stored_alerts")
    migration.fill(apps, SimpleNamespace(connection=connection))

    assert len(before[0]) == 6
    assert (paged(), list(noted.all())) == before
