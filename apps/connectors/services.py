"""Installs, changes and removes connectors.

Listing a server's tools can take many seconds, so it is never done inside a transaction. A change is made to
a copy of the connector, the draft, which a short transaction then stores.
"""

import re
from collections.abc import Collection, Mapping
from copy import copy
from typing import Any

from django.db import transaction
from django.utils import timezone

from apps.base.errors import Conflict, Invalid
from apps.base.wake import Work, wake
from apps.connectors import grants
from apps.connectors.client import list_tools
from apps.connectors.client.errors import ConnectorError
from apps.connectors.models import Connector, Poll
from apps.connectors.tools import own_name
from apps.delivery import channel_validation
from apps.delivery.lanes import mended
from apps.delivery.models.line import connector_lane
from apps.workspaces import access, audit
from apps.workspaces.access import Actor
from apps.workspaces.models import OWN_SOURCE, Person, Workspace
from apps.workspaces.settings_version import settings_changed

MAX_NAME_LENGTH = 64
MAX_OUTBOX_LENGTH = 2000

# A name may neither contain `__` nor end in `_`, since `__` separates it from a tool's name. Otherwise
# `a___b` could be the tool `b` of `a_`, or the tool `_b` of `a`.
_NAME = re.compile(r"[a-z0-9]+([._-][a-z0-9]+)*", re.IGNORECASE | re.ASCII)
_URI = re.compile(r"[a-z][a-z0-9+.-]*:[^\s#{}]+", re.IGNORECASE)

_WRITE_ONLY = ("url", "headers")


def install(
    actor: Actor,
    workspace: Workspace,
    name: str,
    url: str,
    headers: Mapping[str, str] | None = None,
    outbox: str | None = "",
    attended_only: Collection[str] = (),
) -> Connector:
    access.require_admin(actor, workspace)
    connector = Connector(
        workspace=workspace,
        name=_clean_name(name),
        installer=actor if isinstance(actor, Person) else None,
        outbox=_clean_outbox(outbox),
        **_clean_address(url, headers or {}),
    )
    _check_name_is_free(connector)
    connector.tools = _fetch_tools(connector)
    connector.attended_only = _clean_attended_only(connector, attended_only)
    _create(actor, connector)
    return connector


def update_connector(
    actor: Actor,
    connector: Connector,
    *,
    url: str | None = None,
    headers: Mapping[str, str] | None = None,
    outbox: str | None = None,
    attended_only: Collection[str] | None = None,
    start_over: bool = False,
) -> Connector:
    """Change the fields that are not None. With a new URL or new headers, the tools are listed again.

    A new URL is usually the same server with a new token, so the outbox's cursor is kept. Only the admin can
    know that it is another server, and says so with `start_over`.
    """
    access.require_admin(actor, connector.workspace)
    draft = _draft_with_address(connector, url, headers)
    if outbox is not None:
        draft.outbox = _clean_outbox(outbox)
    # The permission is needed even if the URL or headers are sent unchanged. They are secret, and an admin
    # without it could otherwise test a guess by seeing whether it is refused.
    if url is not None or headers is not None or draft.outbox != connector.outbox:
        grants.require_granter(actor, connector, "change its URL, headers or outbox")
    if start_over:
        grants.require_granter(actor, connector, "start its outbox over")
    if _address(draft) != _address(connector):
        draft.tools = _fetch_tools(draft)
    if attended_only is not None:
        draft.attended_only = _clean_attended_only(draft, attended_only)
    if not set(connector.attended_only) <= set(draft.attended_only):
        grants.require_granter(actor, connector, "let routes call a tool that is attended only")
    return _store_draft(actor, connector, draft, start_over=start_over and bool(draft.outbox))


def refresh_tools(actor: Actor, connector: Connector) -> Connector:
    """List its tools again. New ones are granted to its installer alone."""
    access.require_admin(actor, connector.workspace)
    draft = copy(connector)
    draft.tools = _fetch_tools(connector)
    return _store_draft(actor, connector, draft)


@transaction.atomic
def uninstall(actor: Actor, connector: Connector) -> None:
    """Delete the connector with its grants and its cursor. Its source's ceiling, events and lines stay."""
    access.require_admin(actor, connector.workspace)
    grants.lock(connector)
    connector.delete()
    audit.record(actor, connector.workspace, "connector.uninstall", connector.name)
    settings_changed(connector.workspace)


def _clean_name(text: str) -> str:
    name = text.strip()
    if len(name) > MAX_NAME_LENGTH or not _NAME.fullmatch(name):
        detail = (
            f"Use up to {MAX_NAME_LENGTH} letters and digits, with one - _ or . between words, as in crm-eu."
        )
        raise Invalid(detail, attr="name")
    if name.lower() == OWN_SOURCE:
        raise Invalid(
            f"The name {OWN_SOURCE} is reserved for the built-in tools. Choose another.", attr="name"
        )
    return name


def _clean_address(url: str, headers: Mapping[str, str]) -> dict[str, Any]:
    """Validate the URL and headers as a webhook's are, and refuse the headers that MCP itself uses."""
    address = channel_validation.clean_endpoint(url, headers)
    if not address["url"]:
        raise Invalid(
            "Give the server's URL, such as https://crm.example.com/mcp.", attr="url", code="required"
        )
    for name in address["headers"]:
        if name.lower().startswith("mcp-") or name.lower() in ("accept", "accept-encoding", "last-event-id"):
            raise Invalid(f"notifyhub sets {name} itself. Leave it out.", attr="headers")
    channel_validation.check_one_login(**address)
    return address


def _clean_outbox(text: str | None) -> str:
    uri = (text or "").strip()
    if uri and not (len(uri) <= MAX_OUTBOX_LENGTH and uri.isprintable() and _URI.fullmatch(uri)):
        detail = "Give the resource's URI, such as crm://outbox, without the {?cursor} part of its template."
        raise Invalid(detail, attr="outbox")
    return uri


def _clean_attended_only(connector: Connector, names: Collection[str]) -> list[str]:
    """Refuse unknown names, since a misspelt one would protect nothing.

    A name that is on the list already may stay, even if the server no longer has that tool.
    """
    known = {*connector.tool_names, *connector.attended_only}
    return sorted({own_name(connector, name, known, "attended_only") for name in names if name.strip()})


def _draft_with_address(
    connector: Connector, url: str | None, headers: Mapping[str, str] | None
) -> Connector:
    draft = copy(connector)
    url = connector.url if url is None else url.strip()
    if headers is None:
        # A new URL clears the headers. Otherwise an admin could read the old ones by pointing the connector
        # at a server of their own.
        headers = connector.headers if url == connector.url else {}
    address = _clean_address(url, headers)
    draft.url, draft.headers = address["url"], address["headers"]
    return draft


def _address(connector: Connector) -> tuple[str, dict[str, str]]:
    return connector.url, connector.headers


def _fetch_tools(connector: Connector) -> list[dict[str, Any]]:
    try:
        return list_tools(connector)
    except ConnectorError as error:
        raise Invalid(
            f"Its tools could not be listed. {error.detail}", attr="url", code="not_listed"
        ) from None


def _check_name_is_free(connector: Connector) -> None:
    if connector.workspace.connectors.filter(name__iexact=connector.name).exists():
        raise Conflict("A connector has this name already. Choose another.", attr="name")


@transaction.atomic
def _create(actor: Actor, connector: Connector) -> None:
    access.lock(connector.workspace)
    access.require_admin(actor, connector.workspace)
    _check_name_is_free(connector)
    connector.save()
    grants.grant_to_installer(connector, connector.tool_names)
    _restart_outbox(connector)
    audit.record(
        actor, connector.workspace, "connector.install", connector.name, _difference(Connector(), connector)
    )
    settings_changed(connector.workspace)


@transaction.atomic
def _store_draft(
    actor: Actor, connector: Connector, draft: Connector, *, start_over: bool = False
) -> Connector:
    """Store `draft`, a changed copy of `connector`.

    The draft was validated against `connector`, so this raises `Conflict` if the stored row has changed
    since.
    """
    stored = copy(connector)
    grants.lock(stored)
    access.require_admin(actor, stored.workspace)
    if _difference(connector, stored):
        raise Conflict("Someone changed this connector just now. Look at it again, then repeat your change.")
    draft.save(update_fields=["url", "headers", "outbox", "attended_only", "tools"])
    grants.grant_to_installer(draft, set(draft.tool_names) - set(stored.tool_names))
    if start_over or draft.outbox != stored.outbox:
        _restart_outbox(draft)
    if _address(draft) != _address(stored):
        _retry_now(draft)
    if start_over:
        audit.record(actor, draft.workspace, "connector.start_over", draft.name)
    if (changes := _difference(stored, draft)) or draft.tools != stored.tools:
        audit.record(actor, draft.workspace, "connector.update", draft.name, changes)
    connector.refresh_from_db()
    settings_changed(draft.workspace)
    return connector


def _restart_outbox(connector: Connector) -> None:
    """Forget the cursor, which another outbox would not understand. A poll under way loses its lease."""
    Poll.objects.filter(connector=connector).delete()
    if connector.outbox:
        Poll.objects.create(connector_id=connector.pk, due_at=timezone.now())
        wake(Work.POLLS)


def _retry_now(connector: Connector) -> None:
    """After a change of address, poll and retry tool calls at once, without waiting out their back-off.

    A poll under way loses its lease, so that the old address's answer is not recorded for the new one.
    """
    Poll.objects.filter(connector=connector).update(token=None, due_at=timezone.now())
    wake(Work.POLLS)
    mended(connector_lane(connector.pk))


def _difference(before: Connector, after: Connector) -> dict[str, Any]:
    return audit.difference(_settings(before), _settings(after), hidden=_WRITE_ONLY)


def _settings(connector: Connector) -> dict[str, Any]:
    stored = {name: getattr(connector, name) for name in (*_WRITE_ONLY, "outbox", "attended_only")}
    return stored | {"tools": sorted(connector.tool_names)}
