"""The same workspace, source and id again is a duplicate: it changes nothing and sends nothing."""

from collections.abc import Iterable
from uuid import UUID

from apps.base import sql
from apps.events.incoming import Incoming, Rejected
from apps.events.planning import digest

_STORED = "SELECT identity, uid FROM events_event WHERE identity IN ({})"


def identity_of(event: Incoming, workspace_id: int) -> UUID | None:
    return UUID(_digest(event, workspace_id)) if event.id else None


def known_identities(batch: Iterable[Incoming | Rejected], workspace_id: int) -> dict[UUID | None, UUID]:
    """The uids of the stored events that share an identity with one in the batch."""
    identities = [_digest(event, workspace_id) for event in batch if isinstance(event, Incoming) and event.id]
    if not identities:
        return {}
    rows = sql.run(_STORED.format(sql.marks(len(identities))), *identities)
    return {UUID(str(identity)): UUID(str(uid)) for identity, uid in rows}


def _digest(event: Incoming, workspace_id: int) -> str:
    return digest(workspace_id, event.source, event.id_scope, event.id)
