import pytest

from apps.catalog.models import Preference, QuietHours
from apps.dispatch.setup import current_setup
from apps.workspaces.models import AuditEntry
from tests.support.people import API

PREFERENCES, PAGE = f"{API}/preferences", "/preferences?workspace=acme"
NIGHT = {"start": "22:00", "end": "07:00"}


def test_they_are_ones_own_are_audited_and_reach_the_pipeline(
    workspace, member, as_member, as_admin, as_stranger
):
    assert not current_setup(workspace.pk).catalog.quiet_hours
    saved = as_member.patch(PREFERENCES, {"quiet_hours": {"start": "22:00:00", "end": "7:00"}})
    as_member.patch(PREFERENCES, {"quiet_hours": NIGHT})

    assert saved.json()["quiet_hours"] == NIGHT
    assert as_member.patch(PREFERENCES, {"types": []}).json()["quiet_hours"] == NIGHT
    assert as_admin.get(PREFERENCES).json()["quiet_hours"] is None
    assert as_stranger.patch(PREFERENCES, {"quiet_hours": NIGHT}).status_code == 404
    assert list(current_setup(workspace.pk).catalog.quiet_hours) == [member.pk]
    assert AuditEntry.objects.get().changes == {"quiet_hours": {"from": None, "to": "22:00 to 07:00"}}
    assert as_member.patch(PREFERENCES, {"quiet_hours": None}).json()["quiet_hours"] is None


@pytest.mark.parametrize(
    ("given", "attr"),
    [
        ({"start": "00:00", "end": "24:00"}, "quiet_hours.end"),
        ({"start": "22:00"}, "quiet_hours.end"),
        ({"start": "10pm", "end": "07:00"}, "quiet_hours.start"),
        ({"start": "22:00+02:00", "end": "07:00"}, "quiet_hours.start"),
        ({**NIGHT, "time_zone": "UTC"}, "quiet_hours.time_zone"),
        ("22:00-07:00", "quiet_hours"),
    ],
)
def test_bad_hours_are_refused_and_nothing_of_the_request_is_saved(as_member, given, attr):
    answer = as_member.patch(PREFERENCES, {"types": [{"type": "work", "push": True}], "quiet_hours": given})

    assert answer.status_code == 400
    assert answer.json()["errors"][0]["attr"].startswith(attr)
    assert not QuietHours.objects.exists()
    assert not Preference.objects.exists()


def test_the_page_shows_the_zone_saves_them_and_turns_them_off(client, member):
    member.time_zone = "Europe/Berlin"
    member.save()
    client.force_login(member)
    page = client.post(PAGE, {"quiet_hours": "save", **NIGHT}, follow=True).text

    assert all(shown in page for shown in ("Europe/Berlin", 'value="22:00"', 'value="07:00"'))
    client.post(PAGE, {})
    assert QuietHours.objects.exists()
    client.post(PAGE, {"quiet_hours": "off", "start": ""})
    assert not QuietHours.objects.exists()


@pytest.mark.parametrize(("end", "error"), [("22:00", "must end at another time"), ("", "Give a time")])
def test_the_page_says_what_is_wrong_and_keeps_what_was_typed(client, member, end, error):
    client.force_login(member)
    page = client.post(PAGE, {"quiet_hours": "save", "start": "22:00", "end": end}).text

    assert error in page
    assert 'value="22:00"' in page
    assert not QuietHours.objects.exists()
