"""Publishing what the apps have announced, through the same pipeline as any other event."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from apps.dispatch.due.batches import work_off
from apps.dispatch.pipeline import ingest
from apps.dispatch.setup import Setup
from apps.events.incoming import Incoming, Rejected
from apps.intake.fields import read_event
from apps.workspaces.models import OWN_SOURCE, Notice

logger = logging.getLogger(__name__)


def publish_notices() -> None:
    """A notice that raises stays for the next sweep, and holds up no other."""
    work_off(Notice.objects.order_by("pk").values_list("workspace", "pk"), _publish, "notice")


def _publish(ids: Sequence[int], setup: Setup) -> None:
    if notices := list(Notice.objects.filter(pk__in=ids).order_by("pk")):
        for result in ingest(notices[0].workspace, [_read(notice) for notice in notices]):
            for problem in result.errors:
                logger.info("A notice for %s was dropped. %s", setup.facts.slug, problem.detail)
        Notice.objects.filter(pk__in=[notice.pk for notice in notices]).delete()


def _read(notice: Notice) -> Incoming | Rejected:
    event = read_event({**notice.fields, "name": notice.name}, OWN_SOURCE)
    return replace(event, count=notice.fields.get("count", 1)) if isinstance(event, Incoming) else event
