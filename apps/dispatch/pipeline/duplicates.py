"""The same workspace, source and id again is a duplicate: it changes nothing and sends nothing."""

from collections.abc import Iterable
from uuid import UUID

from apps.events.incoming import Incoming, Rejected
from apps.events.models import Event
from apps.events.planning import digest


def identity_of(event: Incoming, workspace_id: int) -> UUID | None:
    return UUID(digest(workspace_id, event.source, event.id_scope, event.id)) if event.id else None


def known_identities(batch: Iterable[Incoming | Rejected], workspace_id: int) -> dict[UUID | None, UUID]:
    """The uids of the stored events that share an identity with one in the batch."""
    identities = [
        identity_of(event, workspace_id) for event in batch if isinstance(event, Incoming) and event.id
    ]
    if not identities:
        return {}
    return dict(Event.objects.filter(identity__in=identities).values_list("identity", "uid"))
