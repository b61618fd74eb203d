import pytest
from django.core.management import call_command

from apps.base.errors import Conflict
from apps.presets import built_in, services
from apps.presets.built_in import Default
from tests.presets.managing import PRESETS, answer, audited, change, create, refusal, show, switch

NAME = "task_terminal"
NEWER = Default(2, ("task.run_failed", "task.run_completed"), "severity >= warning")


@pytest.fixture
def upgrade(monkeypatch):
    """Start a release with other defaults."""

    def upgrade(**defaults):
        monkeypatch.setattr(built_in, "DEFAULTS", {**built_in.DEFAULTS, **defaults})
        call_command("migrate", verbosity=0)

    return upgrade


def flags(preset):
    return preset["default_version"], preset["user_modified"], preset["default_update_available"]


def test_three_are_built_in_without_targets(as_operator):
    presets = answer(as_operator.get(PRESETS))["presets"]
    failures = ("auth_required", "rate_limited", "permission_denied", "unavailable")
    assert {preset["name"]: preset["events"] for preset in presets} == {
        "task_terminal": ["task.run_*"],
        "session_unhealthy": ["session.unhealthy", "session.hung", "session.recovered"],
        "provider_failure": [f"provider.{failure}" for failure in failures],
    }
    for preset in presets:
        assert (preset["built_in"], preset["targets"], flags(preset)) == (True, [], (1, False, False))
    assert len({preset["default_hash"] for preset in presets}) == 3


def test_one_cannot_be_deleted_or_renamed(as_operator):
    before = show(as_operator, NAME)
    assert "Disable it" in refusal(as_operator.delete(f"{PRESETS}/{NAME}"), 409)["detail"]
    assert refusal(as_operator.patch(f"{PRESETS}/{NAME}", {"name": "mine"}), 409)["attr"] == "name"
    assert show(as_operator, NAME) == before


def test_it_is_modified_for_as_long_as_it_differs(as_operator):
    assert flags(change(as_operator, NAME, filter="run > 1")) == (1, True, False)
    assert flags(change(as_operator, NAME, filter="")) == (1, False, False)


def test_a_changed_default_updates_an_untouched_preset_and_flags_an_edited_one(as_operator, upgrade):
    before = switch(as_operator, "default", False, NAME)
    edited = change(as_operator, "session_unhealthy", filter="agent = coder")
    upgrade(task_terminal=NEWER, session_unhealthy=Default(2, ("session.*",)))

    after = show(as_operator, NAME)
    assert (after["events"], after["filter"]) == (list(NEWER.events), NEWER.filter)
    assert (flags(after), after["enabled"]) == ((2, False, False), False)
    assert after["default_hash"] != before["default_hash"]
    assert show(as_operator, "session_unhealthy") == edited | {"default_update_available": True}
    assert [(entry["who"], entry["target"]) for entry in audited(as_operator)[2:]] == [("notifyhub", NAME)]


def test_starting_again_with_the_same_defaults_changes_nothing(as_operator, upgrade):
    change(as_operator, NAME, filter="run > 1")
    before = answer(as_operator.get(PRESETS)), audited(as_operator)
    upgrade()
    assert (answer(as_operator.get(PRESETS)), audited(as_operator)) == before


def test_an_edit_that_equals_the_new_default_is_not_flagged(as_operator, upgrade):
    change(as_operator, NAME, **NEWER.content)
    upgrade(task_terminal=NEWER)
    assert flags(show(as_operator, NAME)) == (2, False, False)


def test_a_reset_takes_the_new_default(operator, as_operator, upgrade):
    change(as_operator, NAME, filter="run > 1")
    upgrade(task_terminal=NEWER)
    services.reset_preset(operator, NAME)
    after = show(as_operator, NAME)
    assert (after["filter"], flags(after)) == (NEWER.filter, (2, False, False))
    assert audited(as_operator)[-1]["action"] == "preset.reset"


def test_a_new_built_in_is_added_but_never_takes_over_an_operators_preset(operator, as_operator, upgrade):
    own = create(as_operator, targets=[])
    upgrade(failures=NEWER, fresh=NEWER)
    assert show(as_operator) == own
    assert show(as_operator, "fresh")["built_in"] is True
    with pytest.raises(Conflict, match="Only a built-in"):
        services.reset_preset(operator, "failures")
