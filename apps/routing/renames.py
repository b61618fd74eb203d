"""A post knows its channel by name, and would be skipped from the moment that the channel is renamed."""

from typing import Any

from apps.delivery.models import Channel
from apps.routing.matching import describe
from apps.routing.placeholders import placeholders_in
from apps.routing.policy import POST
from apps.workspaces import access, audit
from apps.workspaces.settings_version import settings_changed


def follow_renamed_channel(actor: access.Actor, channel: Channel, old_name: str, **_: Any) -> None:
    """Each route keeps its author, since it posts where it did before."""
    if list(placeholders_in(channel.name)):
        return
    access.lock(channel.workspace)
    changes = audit.difference({"channel": old_name}, {"channel": channel.name})
    for route in channel.workspace.routes.order_by("position"):
        deliver = [_renamed(target, old_name, channel.name) for target in route.deliver]
        if deliver != route.deliver:
            route.deliver = deliver
            route.save(update_fields=["deliver"])
            audit.record(actor, channel.workspace, "route.update", describe(route.match), changes)
            settings_changed(channel.workspace)


def _renamed(target: dict[str, Any], old_name: str, new_name: str) -> dict[str, Any]:
    if target.get("tool") != POST or target["input"]["channel"] != old_name:
        return target
    return target | {"input": target["input"] | {"channel": new_name}}
