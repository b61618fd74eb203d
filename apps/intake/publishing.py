"""Publishes events from inside the process: for `notifyhub.publish()`, and the notices that apps write."""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder

from apps.base.documents import storable
from apps.base.errors import Problem
from apps.dispatch.due.batches import process_in_batches
from apps.dispatch.pipeline import ingest
from apps.dispatch.setup import Setup
from apps.events.incoming import Incoming, Rejected, Result, Status
from apps.events.levels import Level
from apps.intake.fields import field_named, read_event, rejected
from apps.workspaces.models import OWN_SOURCE, Notice, Workspace

logger = logging.getLogger(__name__)


def publish_in_process(workspace: Workspace | str, fields: dict[str, Any]) -> Result:
    """Code in the same process is trusted, so no right is checked."""
    # The workspace is read again even if the caller has passed one. An old copy has an old
    # `settings_version`, and the event would be planned with outdated settings.
    slug = workspace.slug if isinstance(workspace, Workspace) else storable(str(workspace))
    current = Workspace.objects.filter(slug=slug).first()
    if current is None:
        problem = Problem("not_found", "There is no workspace with this slug. Create it first.", "workspace")
        return Result(Status.REJECTED, errors=(problem,))
    return ingest(current, [_read_keywords(fields)])[0]


def _read_keywords(fields: dict[str, Any]) -> Incoming | Rejected:
    raw = {}
    for key, value in fields.items():
        if not field_named(key):
            return rejected("An event has no such field. Put your own values in data.", key, "unknown_field")
        try:
            text = json.dumps(value.label if isinstance(value, Level) else value, cls=DjangoJSONEncoder)
            raw[key] = json.loads(text)
        except (TypeError, ValueError, RecursionError) as error:
            return rejected(f"This cannot be written as JSON ({error}). Convert it first.", key)
    return read_event(raw)


def publish_notices() -> None:
    """If a notice raises an error, it stays for the next sweep and the others are still published."""
    process_in_batches(
        Notice.objects.order_by("pk").values_list("workspace", "pk"), _publish_notices, "notice"
    )


def _publish_notices(ids: Sequence[int], setup: Setup) -> None:
    if notices := list(Notice.objects.filter(pk__in=ids).order_by("pk")):
        for result in ingest(notices[0].workspace, [_read_notice(notice) for notice in notices]):
            for problem in result.errors:
                logger.info("A notice for %s was dropped. %s", setup.facts.slug, problem.detail)
        Notice.objects.filter(pk__in=[notice.pk for notice in notices]).delete()


def _read_notice(notice: Notice) -> Incoming | Rejected:
    event = read_event({**notice.fields, "name": notice.name}, OWN_SOURCE)
    return replace(event, count=notice.fields.get("count", 1)) if isinstance(event, Incoming) else event
