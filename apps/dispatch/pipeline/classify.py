"""What the workspace makes of an incoming event: its type, audience and defaults, or a rejection."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from uuid import UUID

from apps.base import bulk, sql
from apps.base.errors import Invalid
from apps.catalog.models import OTHER, Entry
from apps.dispatch.pipeline.draft import Draft
from apps.dispatch.setup import Setup
from apps.events.incoming import Incoming, Rejected, Result, Status
from apps.events.models import Audience, Event, uids_from
from apps.events.planning import digest
from apps.workspaces.directory import Directory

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


def classify(
    batch: Iterable[Incoming | Rejected], known: Mapping[UUID | None, UUID], setup: Setup, now: datetime
) -> list[Draft | Result]:
    """A draft for each new event, and the final answer for each of the others."""
    seen, uids = dict(known), uids_from(now)

    def one(incoming: Incoming | Rejected) -> Draft | Result:
        if isinstance(incoming, Rejected):
            return Result(Status.REJECTED, errors=incoming.errors)
        identity = identity_of(incoming, setup.facts.workspace_id)
        if identity and identity in seen:
            return Result(Status.DUPLICATE, str(seen[identity]))
        try:
            event = _event(incoming, next(uids), identity, setup, now)
        except Invalid as error:
            return Result(Status.REJECTED, errors=(error.problem,))
        seen[identity] = event.uid
        return Draft(event)

    return [one(incoming) for incoming in batch]


def _event(incoming: Incoming, uid: UUID, identity: UUID | None, setup: Setup, now: datetime) -> Event:
    if incoming.profile not in setup.facts.profiles:
        detail = "There is no such profile. Check its name, or ask an operator."
        raise Invalid(detail, attr="profile", code="unknown_profile")
    entry = (not incoming.from_outbox and setup.catalog.entries.get(incoming.name)) or _unlisted(incoming)
    level = entry.level if incoming.level is None else incoming.level
    return bulk.unsaved(
        Event,
        uid=uid,
        workspace_id=setup.facts.workspace_id,
        sender_id=incoming.id,
        identity=identity,
        name=incoming.name,
        source=incoming.source,
        profile=incoming.profile,
        title=incoming.title or entry.label,
        body=incoming.body,
        subject=incoming.subject,
        link=incoming.link,
        data=incoming.data,
        level=level,
        routed_level=setup.routing.routed_level(incoming.source, level),
        from_outbox=incoming.from_outbox,
        is_resolve=bool(entry.resolves),
        type=entry.type,
        audience=entry.audience,
        to_id=_addressee(incoming, entry, setup.facts.people),
        count=incoming.count,
        time=incoming.time or now,
        created_at=now,
    )


def _unlisted(incoming: Incoming) -> Entry:
    return Entry(
        label=incoming.name, type=OTHER, audience=Audience.PERSON if incoming.to else Audience.SHARED
    )


def _addressee(incoming: Incoming, entry: Entry, people: Directory) -> int | None:
    if entry.audience != Audience.PERSON:
        if incoming.to:
            detail = f"{incoming.name} has the audience {entry.audience}, not one person. Leave `to` out."
            raise Invalid(detail, attr="to", code="not_personal")
        return None
    if not incoming.to:
        detail = f"{incoming.name} is for one person. Give their username or email address in `to`."
        raise Invalid(detail, attr="to", code="required")
    if person := people.find(incoming.to):
        return person.id
    detail = "No active member of this workspace has this username or email address."
    raise Invalid(detail, attr="to", code="unknown_recipient")
