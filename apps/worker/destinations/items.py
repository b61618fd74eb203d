"""The inbox items that personal lines link to. The SQL is by hand, because it runs once for each device."""

import json
from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from apps.base import sql
from apps.delivery.courier.work import Claim
from apps.events.planning import Policy

_OF_EVENTS = "SELECT id, event_id, recipient_id, causes FROM inbox_item WHERE event_id IN ({events})"
# With OR in place of the union, SQLite reads every item of the event, and a broadcast has thousands.
_ITEMS = f"{_OF_EVENTS} AND recipient_id IS NULL UNION ALL {_OF_EVENTS} AND recipient_id IN ({{people}})"


class TheirItem(NamedTuple):
    id: int | None = None
    # The catalog's email may stand in for a rule's, which is then skipped as a duplicate.
    by_rule: bool = False


def items_of(claims: Sequence[Claim]) -> dict[tuple[UUID, int | None], TheirItem]:
    """The item that an event has for a person or, under None, for the whole workspace."""
    events, people = list({one.event_id.hex for one in claims}), list({one.recipient_id for one in claims})
    statement = _ITEMS.format(events=sql.marks(len(events)), people=sql.marks(len(people)))
    return {
        (UUID(str(uid)), person_id): TheirItem(pk, _is_by_rule(causes))
        for pk, uid, person_id, causes in sql.run(statement, *events, *events, *people)
    }


def _is_by_rule(causes: str) -> bool:
    return any(cause["policy"] == Policy.RULE for cause in json.loads(causes))
