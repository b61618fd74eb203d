from urllib.parse import quote

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from rest_framework.test import APIClient

from apps.presets import services
from apps.presets.api import PresetSerializer
from tests.presets.managing import (
    FAILED,
    LEAST,
    PRESETS,
    add_bridge,
    add_profile,
    answer,
    audited,
    change,
    create,
    refusal,
    show,
    switch,
    to,
)
from tests.support.people import add_member, add_workspace, client_of

ONE = f"{PRESETS}/failures"
REQUESTS = [
    ("get", PRESETS, None),
    ("post", PRESETS, LEAST | {"name": "other"}),
    ("get", ONE, None),
    ("put", ONE, {"filter": "run > 1"}),
    ("patch", ONE, {"filter": "run > 2"}),
    ("put", f"{ONE}/enablement", {"profile": "default", "enabled": True}),
    ("post", f"{ONE}/enablement", {"profile": "default", "enabled": False}),
    ("delete", ONE, None),
]


@pytest.fixture(autouse=True)
def chat(as_operator):
    return add_bridge(as_operator)


def statuses(client):
    return [getattr(client, method)(path, body).status_code for method, path, body in REQUESTS]


def test_a_preset_is_created_shown_listed_and_deleted(as_operator):
    preset = create(as_operator, filter="severity >= warning", targets=[to(), to(route="b"), to()])
    assert preset == {
        "name": "failures",
        "events": [FAILED],
        "filter": "severity >= warning",
        "targets": [to(), to(route="b"), to()],
        "profile": "default",
        "enabled": True,
        "built_in": False,
        "default_version": None,
        "default_hash": None,
        "user_modified": False,
        "default_update_available": False,
    }
    assert preset.keys() == PresetSerializer().fields.keys()
    assert show(as_operator) == preset
    listed = answer(as_operator.get(PRESETS))
    assert (listed["total"], listed["presets"][3:]) == (4, [preset])
    assert as_operator.delete(ONE).status_code == 204
    assert statuses(as_operator)[2:] == [404] * 6


@pytest.mark.parametrize("method", ["put", "patch"])
def test_an_update_changes_only_the_fields_that_are_given(as_operator, method):
    preset = create(as_operator, filter="run > 1")
    changed = answer(getattr(as_operator, method)(ONE, {"events": ["session.*"]}))["preset"]
    assert changed == show(as_operator) == preset | {"events": ["session.*"]}


def test_filter_and_targets_may_be_left_out_or_cleared(as_operator):
    bare = answer(as_operator.post(PRESETS, {"name": "bare", "events": [FAILED]}), 201)["preset"]
    create(as_operator, filter="run > 1")
    assert change(as_operator, filter=None, targets=[]) == bare | {"name": "failures"}


def test_what_was_shown_can_be_edited_and_sent_back_but_does_not_switch(as_operator):
    add_profile(as_operator)
    create(as_operator)
    shown = switch(as_operator, "marketing", False)
    assert change(as_operator, **shown | {"filter": "run > 1"})["filter"] == "run > 1"
    error = refusal(as_operator.put(ONE, shown | {"enabled": True}))
    assert (error["attr"], "Enable or disable it" in error["detail"]) == ("enabled", True)
    assert show(as_operator, profile="marketing")["enabled"] is False


def test_a_name_is_unique_also_through_a_rename(as_operator):
    create(as_operator)
    create(as_operator, name="other")
    for response in (
        as_operator.post(PRESETS, LEAST),
        as_operator.post(PRESETS, LEAST | {"name": "task_terminal"}),
        as_operator.patch(ONE, {"name": "other"}),
    ):
        assert refusal(response, 409)["attr"] == "name"
    assert change(as_operator, name="Other") == show(as_operator, "Other")


@pytest.mark.parametrize("name", ["Night Shift: EU", "故障", "सूचना", "cafe\u0301", "v1.2", "x" * 100])
def test_names_and_routes_come_back_byte_for_byte(as_operator, name):
    targets = [to(route=f" Channel:{name}:%2F/ü\u0308 \t🚨 ")]
    create(as_operator, name=name, targets=targets)
    shown = show(as_operator, quote(name))
    assert (shown["name"], shown["targets"]) == (name, targets)


def test_a_bridge_is_named_byte_for_byte(as_operator):
    add_bridge(as_operator, "Ops Räume")
    assert create(as_operator, targets=[to("Ops Räume")])["targets"] == [to("Ops Räume")]
    assert refusal(as_operator.patch(ONE, {"targets": [to("ops räume")]}))["code"] == "unknown_bridge"


def test_patterns_lose_the_space_around_them_and_their_repeats(as_operator):
    assert create(as_operator, events=[" task.*\r\n", "task.*", "deploy"])["events"] == ["task.*", "deploy"]


BAD = {
    "name": [None, "", " padded", "a/b", "..", "x" * 101, "line\n", 7],
    "events": [
        *(None, [], FAILED, [7], [""], ["a b"], ["x" * 201], [f"a.{number}" for number in range(51)]),
        *([pattern] for pattern in ("*", "task*", ".*", "*.failed", "task.*.failed", "task.**")),
    ],
    "filter": [7, ["run > 1"], "run >", "colour = red", "severity = loud", "(" * 40 + "run = 1" + ")" * 40],
    "targets": [
        *(None, "chat:ops", ["chat:ops"], [{}], [{"bridge_id": "chat"}], [to() | {"more": 1}], [to()] * 21),
        *([to(bridge)] for bridge in ("nowhere", "email", "in-app", None, ["chat"])),
        *([to(route=route)] for route in ("", 7, "x" * 513)),
    ],
    "colour": ["red"],
    "built_in": [True],
}


@pytest.mark.parametrize("field", BAD)
def test_a_bad_field_is_named_alike_on_create_and_update_and_nothing_changes(as_operator, field):
    preset = create(as_operator)
    for value in BAD[field]:
        error = refusal(as_operator.post(PRESETS, LEAST | {"name": "other", field: value}))
        assert error["attr"] == field, value
        assert refusal(as_operator.patch(ONE, {"filter": "run > 1", field: value})) == error
    assert answer(as_operator.get(PRESETS))["presets"][3:] == [preset]


def test_a_bad_filter_is_refused_with_its_position_as_it_was_typed(as_operator):
    error = refusal(as_operator.post(PRESETS, LEAST | {"filter": "  run > 1 AND colour = red"}))
    assert error["code"] == "invalid_filter"
    assert error["detail"].startswith("At position 15: there is no field colour.")


@pytest.mark.parametrize("body", [[], "failures", 7, {}])
def test_a_body_that_is_no_preset_is_refused(as_operator, body):
    assert as_operator.post(PRESETS, body).status_code == 400
    assert as_operator.put(f"{PRESETS}/task_terminal/enablement", body).status_code == 400


def test_another_workspaces_channel_is_no_bridge(as_operator, as_admin):
    channel = {"name": "theirs", "kind": "webhook", "url": "http://127.0.0.1:9/hook"}
    answer(as_admin.post("/api/workspaces/acme/channels", channel), 201)
    assert refusal(as_operator.post(PRESETS, LEAST | {"targets": [to("theirs")]}))["code"] == "unknown_bridge"


def test_a_bridge_that_has_gone_does_not_block_other_changes(as_operator, chat):
    create(as_operator)
    assert as_operator.delete(f"/api/workspaces/global/channels/{chat['id']}").status_code == 204
    assert change(as_operator, targets=[to(), to(route="b")], filter="run > 1")["filter"] == "run > 1"


def test_there_is_a_limit_to_their_number(as_operator, monkeypatch):
    monkeypatch.setattr(services, "MOST_PRESETS", 3)
    assert "3 presets at most" in refusal(as_operator.post(PRESETS, LEAST), 409)["detail"]


def test_one_profiles_switch_never_touches_anothers(as_operator):
    def states():
        listed = (answer(as_operator.get(PRESETS, {"profile": name})) for name in ("default", "marketing"))
        return [presets["presets"][-1]["enabled"] for presets in listed]

    create(as_operator)
    add_profile(as_operator)
    assert states() == [True, True]
    assert switch(as_operator, "marketing", False) == show(as_operator, profile="Marketing")
    assert states() == [True, False]
    switch(as_operator, "default", False)
    change(as_operator, name="renamed")
    assert states() == [False, False]
    answer(as_operator.post(f"{PRESETS}/renamed/enablement?profile=marketing", {"enabled": True}))
    assert states() == [False, True]


def test_an_unknown_profile_is_refused_before_anything_changes(as_operator):
    preset = create(as_operator)
    for response in (
        as_operator.get(PRESETS, {"profile": "sales"}),
        as_operator.get(ONE, {"profile": "sales"}),
        as_operator.post(f"{PRESETS}?profile=sales", LEAST | {"name": "other"}),
        as_operator.patch(f"{ONE}?profile=sales", {"filter": "run > 1"}),
        as_operator.put(f"{ONE}/enablement", {"profile": "sales", "enabled": False}),
    ):
        assert refusal(response)["code"] == "unknown_profile"
    assert answer(as_operator.get(PRESETS))["presets"][3:] == [preset]


def test_a_deleted_presets_switches_go_with_it(as_operator):
    create(as_operator)
    switch(as_operator, "default", False)
    as_operator.delete(ONE)
    assert create(as_operator)["enabled"] is True


def test_only_globals_owners_and_admins_manage_presets(as_operator, admin, member, stranger):
    home, preset = add_workspace("global"), create(as_operator)
    others = (admin, member, stranger, add_member(home, "gil"), add_member(home, "ex", "admin", active=False))
    for person in others:
        assert set(statuses(client_of(person))) == {403}, person
    assert set(statuses(APIClient())) == {401}
    assert show(as_operator) == preset
    assert statuses(client_of(add_member(home, "gus", "admin"))) == [200, 201, 200, 200, 200, 200, 200, 204]


def test_a_source_key_of_global_manages_nothing(as_operator):
    key = answer(as_operator.post("/api/workspaces/global/keys", {"name": "ci", "source": "ci"}), 201)["key"]
    assert set(statuses(APIClient(headers={"Authorization": f"Bearer {key}"}))) == {403}


def test_each_change_is_audited_in_global_and_no_change_is_not(as_operator):
    create(as_operator)
    for _ in range(2):
        change(as_operator, filter="run > 1")
        switch(as_operator, "default", False)
    switch(as_operator, "default", True)
    refusal(as_operator.patch(ONE, {"filter": "run >"}))
    as_operator.delete(ONE)
    entries = audited(as_operator)
    assert {(entry["who"], entry["target"]) for entry in entries} == {("olga", "failures")}
    assert entries[0]["changes"]["targets"] == {"from": None, "to": [to()]}
    assert [(entry["action"], entry["changes"]) for entry in entries[1:]] == [
        ("preset.update", {"filter": {"from": "", "to": "run > 1"}}),
        ("preset.disable", {"profile": "default"}),
        ("preset.enable", {"profile": "default"}),
        ("preset.delete", {}),
    ]


def test_the_list_costs_the_same_queries_however_long_it_is(as_operator, django_assert_num_queries):
    with CaptureQueriesContext(connection) as few:
        as_operator.get(PRESETS)
    count = len(few)
    for number in range(5):
        switch(as_operator, "default", False, create(as_operator, name=f"preset {number}")["name"])
    with django_assert_num_queries(count):
        as_operator.get(PRESETS)
