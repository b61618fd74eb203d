"""The tools. A new one is a function under `@tool`, named in `TOOLS`."""

from notifyhub.mcp.tools import alerts, events, inbox, presets, schedules

TOOLS = {
    tool.name: tool
    for tool in (
        events.event_publish,
        events.event_explain,
        inbox.inbox_list,
        inbox.inbox_acknowledge,
        alerts.alert_list,
        alerts.alert_acknowledge,
        alerts.alert_resolve,
        schedules.oncall_list,
        events.delivery_list,
        presets.preset_list,
        presets.preset_show,
        presets.preset_create,
        presets.preset_update,
        presets.preset_enable,
        presets.preset_disable,
        presets.preset_delete,
    )
}
