import pytest

from apps.connectors.tools import can_escalate_privileges


@pytest.mark.parametrize(
    "name",
    [
        "automations__create",
        "automation__create_or_update",
        "agent-skills__write_file",
        "hub__createAutomation",
        "hub__install_connector",
        "hub__manage_connectors",
        "hub__AUTHOR_SKILL",
        "hub__skills.publish",
        "hub__get_or_create_automation",
        "hub__preset_create",
        "hub__preset_update",
        "hub__preset_enable",
        "hub__preset_disable",
        "hub__preset_delete",
        "gateway__hub_preset_create",
        "ops__set_notifyhub_routes",
    ],
)
def test_a_tool_that_hands_out_power_can_escalate_privileges(name):
    assert can_escalate_privileges(*name.split("__"))


@pytest.mark.parametrize(
    "name",
    [
        "crm__create_task",
        "crm-connector__create_task",
        "connector__add_note",
        "automations__list",
        "automations__run",
        "hub__list_new_skills",
        "camera__set_preset",
        "hub__preset_list",
        "hub__preset_show",
        "notifyhub-eu__event_publish",
        "hub__inbox_acknowledge",
        "crm__送信",
    ],
)
def test_an_ordinary_tool_does_not(name):
    assert not can_escalate_privileges(*name.split("__"))
