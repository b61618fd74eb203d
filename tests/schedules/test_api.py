"""Schedules and their shifts through the API."""

from datetime import timedelta

import pytest
from django.utils import timezone

from apps.schedules import selectors
from apps.schedules.definitions import draft_schedule
from apps.schedules.models import PastVersion
from apps.schedules.services import create_schedule
from apps.workspaces.models import AuditEntry
from tests.support.people import API, add_member, add_workspace
from tests.support.schedules import daily, january, path_of, shifts_between

SCHEDULES = f"{API}/schedules"


def fault(answer):
    return answer.status_code, answer.json()["errors"][0]["attr"]


def test_a_schedule_reads_back_tidied_and_says_who_is_on_call(clock, as_admin, as_member, dan):
    nights = daily("ada", shift_hours=1.5, window={"days": ["SAT"], "start": "22:00", "end": "6:00"})
    sent = [daily(" DAN", "Mara@example.com", first_handover="2027-01-11 09:00:00", shift_hours=24.0), nights]
    made = as_admin.post(SCHEDULES, {"name": " Primary ", "time_zone": "europe/berlin", "rotations": sent})
    assert made.status_code == 201
    assert b'"shift_hours":24,' in made.content
    assert as_member.get(SCHEDULES).json()["results"] == [
        {
            "id": made.json()["id"],
            "name": "Primary",
            "time_zone": "Europe/Berlin",
            "rotations": [
                daily("dan", "mara", window=None),
                {**nights, "window": {"days": ["sat"], "start": "22:00", "end": "06:00"}},
            ],
            "on_call": "mara",
            "on_call_until": january(13, 8),
            "next_on_call": "dan",
            "next_starts_at": january(13, 8),
            "warnings": [],
        }
    ]


def test_only_admins_write_and_each_change_is_audited(schedule, as_admin, as_member, as_stranger):
    path = path_of(schedule)
    refused = as_member.post(SCHEDULES, {"name": "B"}), as_member.patch(path, {}), as_member.delete(path)
    assert [one.status_code for one in refused] == [403] * 3
    assert as_stranger.get(path).status_code == 404
    assert fault(as_admin.post(SCHEDULES, {"name": "PRIMARY"})) == (409, "name")

    assert as_admin.patch(path, as_admin.get(path).json()).status_code == 200
    assert as_admin.patch(path, {"name": "PRIMARY"}).json()["on_call"] == "mara"
    assert not PastVersion.objects.exists()
    assert as_admin.delete(path).status_code == 204
    actions = AuditEntry.objects.order_by("pk").values_list("action", flat=True)
    assert list(actions) == ["schedule.create", "schedule.update", "schedule.delete"]


def test_a_bad_schedule_is_refused_with_its_field(as_admin, member, stranger):
    bad = {
        "people": [[], ["nobody"], ["ivo"], ["mara"] * 201, "mara"],
        "shift_hours": [0.5, 0, -24, 1.001, 8785, 10**400, "nan", True, None],
        "first_handover": ["2027-01-04T09:00Z", "0001-01-01T00:00", "9999-12-31T23:59", "Monday", 7],
    }
    for field, values in bad.items():
        for value in values:
            answer = as_admin.post(SCHEDULES, {"name": "A", "rotations": [daily("mara", **{field: value})]})
            assert fault(answer) == (400, f"rotations.0.{field}"), value
    for field, value in [("time_zone", "Mars/Base"), ("name", " "), ("rotations", [daily("mara")] * 21)]:
        assert fault(as_admin.post(SCHEDULES, {"name": "A", field: value})) == (400, field)
    zoned = daily("mara", window={"time_zone": "UTC"})
    assert fault(as_admin.post(SCHEDULES, {"name": "A", "rotations": [zoned]}))[0] == 400


def test_shifts_are_cut_to_the_span_and_leave_gaps_out(schedule, as_member):
    assert shifts_between(as_member, schedule, "2027-01-01", january(12, 12)) == [
        "eve 11T09:00 12T09:00",
        "mara 12T09:00 12T12:00",
    ]
    path = path_of(schedule, "shifts")
    unescaped = as_member.get(f"{path}?from=2027-01-12T12:00:00+02:00&to=2027-01-12T13:00+0200").json()
    assert unescaped == {
        "shifts": [{"person": "mara", "starts_at": january(12, 10), "ends_at": january(12, 11)}]
    }
    usual = as_member.get(path).json()["shifts"]
    assert (usual[0]["starts_at"], usual[-1]["ends_at"]) == (january(12, 10), "2027-02-09T10:00:00Z")


def test_a_list_of_shifts_spans_a_year_at_most(schedule, as_member):
    path = path_of(schedule, "shifts")
    assert len(shifts_between(as_member, schedule, "2028-01-01", "2029-01-01")) == 367
    assert fault(as_member.get(path, {"from": "2028-01-01", "to": "2029-01-02"})) == (400, "to")
    assert fault(as_member.get(path, {"from": january(13), "to": january(12)})) == (400, "to")
    for start in ("0001-01-01T00:00:00Z", "9999-12-31T00:00:00Z", "2027-01-12T09:00", "soon"):
        assert fault(as_member.get(path, {"from": start})) == (400, "from")


@pytest.mark.parametrize(
    ("rotation", "expected"),
    [
        (daily("mara"), ["mara", None, None, None]),
        (daily("mara", window={"start": "12:00", "end": "13:00"}), [None, None, "mara", january(12, 12)]),
    ],
)
def test_a_shift_without_end_and_a_gap_are_told_apart(clock, as_admin, member, rotation, expected):
    made = as_admin.post(SCHEDULES, {"name": "A", "rotations": [rotation]}).json()
    assert [made[part] for part in ("on_call", "on_call_until", "next_on_call", "next_starts_at")] == expected


def test_a_preview_keeps_the_past_and_saves_nothing(schedule, workspace, member, dan):
    now = timezone.now()
    standing = selectors.preview(draft_schedule(workspace, {"rotations": [daily("dan")]}, schedule), now)
    assert (standing.fact.on_call(now - timedelta(minutes=1)), standing.on_call) == (member.pk, "dan")
    new = draft_schedule(workspace, {"name": "New", "rotations": [daily("eve")]})
    assert selectors.preview(new, now).on_call == "eve"
    assert [one.on_call for one in selectors.standings(list(workspace.schedules.all()), now)] == ["mara"]


def test_a_persons_own_shifts_come_from_all_their_workspaces(schedule, member):
    other, now = add_workspace("other"), timezone.now()
    add_member(other, "mara", role="owner")
    later = daily("mara", first_handover="2027-01-14T09:00")
    create_schedule(member, other, {"name": "Second", "rotations": [later]})
    expected = [("Primary", 12), ("Second", 14), ("Primary", 15)]
    for found in (
        selectors.next_shifts_of(member, now),
        selectors.shifts_of(member, now, now + timedelta(4)),
    ):
        assert [(one.schedule.name, one.starts_at.day) for one in found] == expected
