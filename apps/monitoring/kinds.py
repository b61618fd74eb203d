"""The kinds that lines are counted by: their channel's, and two for lines that have none."""

from collections.abc import Mapping

from apps.delivery.kinds import all_kinds
from apps.events.planning import Policy

# A route's line to a tool or an automation.
ROUTE = "route"
# The channel or bridge was deleted.
GONE = "gone"
KINDS = (*all_kinds(), ROUTE, GONE)


def kind_of(channel_id: int | None, policy: str, kinds: Mapping[int, str]) -> str:
    """`kinds` has the kind of each channel that exists, by its id."""
    if channel_id is None:
        return ROUTE if policy == Policy.ROUTE else GONE
    return kinds.get(channel_id, GONE)
