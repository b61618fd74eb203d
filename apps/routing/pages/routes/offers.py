from collections import defaultdict
from typing import Any

from apps.connectors.toolbox import load_tools
from apps.delivery.models import Channel
from apps.events.planning import PERSONAL_CHANNELS
from apps.routing.models import Automation
from apps.routing.pages.routes.draft import Stored, choice_of
from apps.routing.policy import POST, POST_SCHEMA
from apps.workspaces.models import Workspace


class Offers:
    """What a target can be in this workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self._tools = load_tools(workspace.pk)
        channels = Channel.objects.filter(workspace=workspace).exclude(kind__in=PERSONAL_CHANNELS)
        self.channels = list(channels.order_by("name").values_list("name", flat=True))
        self._groups: dict[str, dict[str, str]] = defaultdict(dict)
        self._groups["Built in"][f"tool:{POST}"] = f"Post to a team channel ({POST})"
        for tool in self._tools.values():
            self._groups[tool.connector][f"tool:{tool.name}"] = tool.name
        for one in Automation.objects.filter(workspace=workspace).select_related("owner").order_by("name"):
            self._groups["Automations"][f"agent:{one.pk}"] = f"{one.name} (owned by {one.owner.username})"
        self._labels = {choice: label for group in self._groups.values() for choice, label in group.items()}

    def choices(self, target: Stored) -> list[Any]:
        """A target that is gone is still listed, or the browser would silently pick another."""
        groups: list[Any] = [(name, list(group.items())) for name, group in self._groups.items()]
        choice = choice_of(target)
        return groups if choice in self._labels else [(choice, self.label(target)), *groups]

    def label(self, target: Stored) -> str:
        if target.get("tool") == POST:
            return f"Post to {target['input'].get('channel') or 'a team channel'}"
        gone = f"{target['tool']} (not installed)" if "tool" in target else "A deleted automation"
        return self._labels.get(choice_of(target), gone)

    def description(self, target: Stored) -> str:
        if target.get("tool") == POST and not self.channels:
            return "There is no team channel yet. Add one under Channels."
        tool = self._tools.get(target.get("tool", ""))
        return tool.description[:300] if tool else ""

    def schema(self, name: str) -> Any:
        if name == POST:
            properties: Any = POST_SCHEMA["properties"]
            channel = properties["channel"] | {"enum": self.channels}
            return {**POST_SCHEMA, "properties": properties | {"channel": channel}}
        return self._tools[name].input_schema if name in self._tools else {}
