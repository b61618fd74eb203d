"""The tools. A new one is a function under `@tool`, named in `TOOLS`."""

from notifyhub.mcp.tools import presets

TOOLS = {
    tool.name: tool
    for tool in (
        presets.preset_list,
        presets.preset_show,
        presets.preset_create,
        presets.preset_update,
        presets.preset_enable,
        presets.preset_disable,
        presets.preset_delete,
    )
}
