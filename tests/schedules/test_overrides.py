"""Who may make and withdraw an override, and what it does to the past."""

from datetime import timedelta

import pytest

from apps.schedules import overrides
from apps.schedules.models import Override
from apps.workspaces.models import AuditEntry
from tests.support.people import add_member, client_of
from tests.support.schedules import daily, january, path_of, shifts_between


@pytest.fixture
def put(schedule):
    """Posts an override, and returns the answer."""

    def put(actor, person, start, end):
        body = {"person": person, "starts_at": start, "ends_at": end}
        return client_of(actor).post(path_of(schedule, "overrides"), body)

    return put


@pytest.fixture
def today(schedule, as_admin):
    return lambda: shifts_between(as_admin, schedule, january(12), january(13))


def test_the_newest_override_wins_even_after_the_clock_was_set_back(clock, put, admin, today):
    clock.shift(timedelta(minutes=30))
    made = put(admin, "DAN", "2027-01-12T13:00:00+01:00", january(12, 18))
    clock.shift(timedelta(minutes=-30))
    put(admin, "eve", january(12, 14), january(12, 15))
    assert made.status_code == 201
    assert made.json() | {"id": ""} == {
        "id": "",
        "person": "dan",
        "author": "ada",
        "starts_at": january(12, 12),
        "ends_at": january(12, 18),
    }
    assert today() == [
        "mara 12T09:00 12T12:00",
        "dan 12T12:00 12T14:00",
        "eve 12T14:00 12T15:00",
        "dan 12T15:00 12T18:00",
        "mara 12T18:00 13T09:00",
    ]


def test_a_bad_override_is_refused_with_its_field(put, admin, workspace):
    add_member(workspace, "idle", active=False)
    for *terms, field in [
        ("dan", january(14), january(13), "ends_at"),
        ("dan", january(14), january(14), "ends_at"),
        ("dan", january(10), january(11), "ends_at"),
        ("dan", january(14), "9999-12-31T23:59:59-12:00", "ends_at"),
        ("dan", "2027-01-14T09:00", january(15), "starts_at"),
        ("nobody", january(13), january(14), "person"),
        ("idle", january(13), january(14), "person"),
    ]:
        answer = put(admin, *terms)
        assert (answer.status_code, answer.json()["errors"][0]["attr"]) == (400, field), terms


def test_a_member_takes_any_shift_and_gives_away_only_their_own(put, member, schedule, as_admin):
    assert put(member, "eve", january(13), january(14)).status_code == 403
    assert put(member, "eve", january(12, 20), january(13, 10)).status_code == 403
    assert put(member, "eve", january(12, 20), january(13)).status_code == 201
    assert put(member, "mara", january(13), january(15)).status_code == 201

    by_day = daily("mara", window={"start": "09:00", "end": "17:00"})
    as_admin.patch(path_of(schedule), {"rotations": [by_day]})
    assert put(member, "eve", january(20), january(21, 17)).status_code == 403


def test_a_double_click_makes_one_override(clock, put, member):
    first = put(member, "eve", january(12), january(13)).json()
    clock.shift(timedelta(seconds=1))
    assert put(member, "eve", january(12), january(13)).json() == first
    assert first["starts_at"] == january(12, 10)


def test_an_override_is_withdrawn_by_its_person_or_by_whoever_gets_the_shift_back(
    put, schedule, admin, member, dan, eve
):
    def withdraw(actor):
        pk = put(admin, "dan", january(12, 12), january(12, 18)).json()["id"]
        return client_of(actor).delete(path_of(schedule, "overrides", pk)).status_code

    assert [withdraw(one) for one in (eve, dan, member, admin)] == [403, 204, 204, 204]


def test_a_member_leaves_a_gap_only_by_withdrawing_what_they_made(put, schedule, admin, as_admin, dan):
    as_admin.patch(path_of(schedule), {"rotations": []})
    made = [
        put(by, "dan", january(day), january(day + 1)).json()["id"] for by, day in ((admin, 13), (dan, 15))
    ]
    paths = [path_of(schedule, "overrides", pk) for pk in made]
    assert client_of(dan).patch(paths[0], {"ends_at": january(13, 10)}).status_code == 403
    assert client_of(dan).patch(paths[1], {"person": "eve"}).status_code == 403
    assert [client_of(dan).delete(path).status_code for path in paths] == [403, 204]


def test_what_has_passed_of_an_override_stays(clock, put, schedule, admin, as_admin, today):
    path = path_of(schedule, "overrides", put(admin, "dan", january(12, 8), january(12, 18)).json()["id"])
    put(admin, "ada", january(12, 11), january(12, 12))
    clock.move_to(january(12, 13), tick=False)
    assert as_admin.patch(path, {"ends_at": january(12, 20)}).json()["starts_at"] == january(12, 10)
    assert as_admin.patch(path, {"person": "eve"}).json()["starts_at"] == january(12, 13)
    clock.move_to(january(12, 14), tick=False)
    assert [as_admin.delete(path).status_code for _ in range(2)] == [204, 404]
    assert today() == [
        "mara 12T09:00 12T10:00",
        "dan 12T10:00 12T11:00",
        "ada 12T11:00 12T12:00",
        "dan 12T12:00 12T13:00",
        "eve 12T13:00 12T14:00",
        "mara 12T14:00 13T09:00",
    ]
    actions = AuditEntry.objects.filter(action__startswith="override").order_by("pk")
    assert [one.action[9:] for one in actions] == ["create", "create", "update", "update", "delete"]


def test_an_override_that_is_over_is_history(clock, put, schedule, admin, as_admin):
    made = put(admin, "dan", january(12, 11), january(12, 12)).json()
    clock.move_to(january(12, 12), tick=False)
    listed, path = path_of(schedule, "overrides"), path_of(schedule, "overrides", made["id"])
    assert [as_admin.get(listed, {"over": over}).json()["results"] for over in ("", "true")] == [[], [made]]
    assert as_admin.patch(path, {"ends_at": january(13)}).status_code == 409
    assert as_admin.delete(path).status_code == 409


def test_the_overrides_to_come_are_limited(put, admin, monkeypatch):
    monkeypatch.setattr(overrides, "MOST_UNFINISHED", 1)
    assert [put(admin, "dan", january(day), january(20)).status_code for day in (13, 14)] == [201, 409]
    assert Override.objects.count() == 1
