from urllib.parse import urlsplit

import pytest

from apps.base.errors import NotFound
from apps.catalog import entries
from apps.delivery.models import Channel
from apps.rules.unsubscribe_links import UnsubscribeLink
from tests.support.events import post
from tests.support.people import API

ENTRY = {"name": "shop.order/placed", "type": "Shop", "audience": "members", "level": "WARN"}


def cells(client):
    listed = client.get(f"{API}/matrix").json()["cells"]
    return {(cell["type"], cell["channel"]): (cell["enabled"], cell["locked"]) for cell in listed}


def switch(client, *wanted):
    body = {"cells": [dict(zip(("type", "channel", "enabled"), cell, strict=True)) for cell in wanted]}
    return client.patch(f"{API}/matrix", body)


def preference(client, type_):
    return next(row for row in client.get(f"{API}/preferences").json()["types"] if row["type"] == type_)


@pytest.mark.parametrize(
    ("method", "path", "body", "for_admin", "for_member"),
    [
        ("get", "catalog", None, 200, 403),
        ("post", "catalog", ENTRY, 201, 403),
        ("get", "catalog/alert.firing", None, 200, 403),
        ("patch", "catalog/alert.firing", {"merge_minutes": 5}, 200, 403),
        ("delete", "catalog/alert.firing", None, 409, 403),
        ("get", "matrix", None, 200, 403),
        ("patch", "matrix", {"cells": []}, 200, 403),
        ("get", "preferences", None, 200, 200),
        ("patch", "preferences", {"types": []}, 200, 200),
    ],
)
def test_who_may_call_what(as_admin, as_member, as_stranger, method, path, body, for_admin, for_member):
    answers = [
        getattr(client, method)(f"{API}/{path}", body) for client in (as_stranger, as_member, as_admin)
    ]

    assert [answer.status_code for answer in answers] == [404, for_member, for_admin]


def test_an_admins_own_entry_is_used_changed_and_deleted(as_admin, workspace, member):
    made = as_admin.post(f"{API}/catalog", ENTRY).json()
    assert (made["type"], made["level"], made["label"]) == ("shop", "attention", ENTRY["name"])
    assert post(workspace, ENTRY["name"]).items == 2
    assert as_admin.post(f"{API}/catalog", ENTRY).status_code == 409

    as_admin.patch(f"{API}/catalog/{ENTRY['name']}", {"audience": "admins"})
    assert post(workspace, ENTRY["name"]).items == 1

    assert as_admin.delete(f"{API}/catalog/{ENTRY['name']}").status_code == 204
    actions = workspace.audit.order_by("pk").values_list("action", flat=True)
    assert list(actions) == ["catalog.create", "catalog.update", "catalog.delete"]


def test_two_changes_to_an_entry_do_not_undo_each_other(admin, workspace):
    one, other = (entries.find_entry(workspace, "alert.firing") for _ in range(2))
    entries.update_entry(admin, one, merge_minutes=7)
    entries.update_entry(admin, other, label="Alarm")

    stored = entries.find_entry(workspace, "alert.firing")
    assert (stored.merge_minutes, stored.label) == (7, "Alarm")


def test_a_late_change_does_not_bring_a_deleted_entry_back(admin, workspace):
    entry = entries.create_entry(admin, workspace, name="a.b", type="work", audience="members")
    entries.delete_entry(admin, entries.find_entry(workspace, "a.b"))

    with pytest.raises(NotFound):
        entries.update_entry(admin, entry, label="Late")


def test_saving_an_entry_unchanged_leaves_no_audit_entry(as_admin, workspace):
    assert as_admin.patch(f"{API}/catalog/alert.firing", {"name": "alert.firing"}).status_code == 200
    assert not workspace.audit.filter(action="catalog.update").exists()


@pytest.mark.parametrize("change", [{"type": "work"}, {"audience": "members"}, {"name": "alert.other"}])
def test_a_built_in_entry_keeps_its_name_type_and_audience(as_admin, change):
    answer = as_admin.patch(f"{API}/catalog/alert.firing", change)

    assert (answer.status_code, answer.json()["errors"][0]["attr"]) == (409, *change)


@pytest.mark.parametrize(
    "bad",
    [
        {"name": "two words"},
        {"level": "loud"},
        {"merge_minutes": -1},
        {"resolves": "nothing"},
        {"colour": "red"},
    ],
)
def test_a_bad_entry_is_refused_with_its_field(as_admin, bad):
    answer = as_admin.post(f"{API}/catalog", ENTRY | bad)

    assert (answer.status_code, answer.json()["errors"][0]["attr"]) == (400, *bad)


def test_personal_cells_start_on_and_team_cells_off(as_admin, workspace):
    Channel.objects.create(workspace=workspace, name="hook", kind="webhook")
    matrix = cells(as_admin)

    assert matrix["alerts", "email"] == matrix["agent", "push"] == matrix["other", "in-app"] == (True, False)
    assert matrix["alerts", "hook"] == (False, False)
    assert {key for key, (_, locked) in matrix.items() if locked} == {
        ("security", "in-app"),
        ("sync", "in-app"),
    }
    assert ("agent", "hook") not in matrix
    assert "fleet" not in {type_ for type_, _ in matrix}


@pytest.mark.parametrize(
    ("bad", "status"),
    [
        (("security", "in-app", False), 409),
        (("fleet", "email", True), 400),
        (("alerts", "nowhere", True), 400),
    ],
)
def test_the_matrix_changes_all_cells_or_none(as_admin, bad, status):
    assert switch(as_admin, ("alerts", "email", False), bad).status_code == status
    assert cells(as_admin)["alerts", "email"] == (True, False)

    assert switch(as_admin, ("alerts", "email", False)).status_code == 200
    assert cells(as_admin)["alerts", "email"] == (False, False)


def test_preferences_change_only_what_is_named_and_are_ones_own(as_member, as_admin):
    as_member.patch(f"{API}/preferences", {"types": [{"type": "work", "email": True, "in_app": False}]})
    as_member.patch(f"{API}/preferences", {"types": [{"type": "work", "in_app": None}]})

    assert preference(as_member, "work") == {
        "type": "work",
        "in_app": None,
        "email": True,
        "push": None,
        "phone": None,
    }
    assert preference(as_admin, "work")["email"] is None
    assert as_member.patch(f"{API}/preferences", {"types": [{"type": "nothing"}]}).status_code == 400


def test_opening_the_unsubscribe_link_changes_nothing_and_one_click_ends_that_email(
    client, as_admin, workspace, admin
):
    path = urlsplit(UnsubscribeLink(workspace.pk, admin.pk, ("alerts",)).url).path

    assert client.get(path).status_code == 200
    assert client.post(f"{path}x").status_code == 404
    assert preference(as_admin, "alerts")["email"] is None

    assert client.post(path, {"List-Unsubscribe": "One-Click"}).status_code == 200
    assert preference(as_admin, "alerts") == {
        "type": "alerts",
        "in_app": None,
        "email": False,
        "push": None,
        "phone": None,
    }
