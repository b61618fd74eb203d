"""Publishing what the apps have announced, through the same pipeline as any other event."""

import logging
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

from django.db import transaction

from apps.dispatch.intake.fields import read_event
from apps.dispatch.pipeline import ingest
from apps.events.incoming import Incoming, Rejected
from apps.workspaces.models import OWN_SOURCE, Notice

logger = logging.getLogger(__name__)

_BATCH = 200


def publish_notices() -> None:
    # Looking first keeps an idle sweep from taking SQLite's write lock.
    while Notice.objects.exists() and _publish_some():
        pass


@transaction.atomic
def _publish_some() -> int:
    free = Notice.objects.select_for_update(skip_locked=True, of=["self"]).select_related("workspace")
    notices = list(free.order_by("pk")[:_BATCH])
    for workspace, group in groupby(sorted(notices, key=attrgetter("workspace_id")), attrgetter("workspace")):
        for result in ingest(workspace, [_read(notice) for notice in group]):
            for problem in result.errors:
                logger.info("A notice for %s was dropped. %s", workspace.slug, problem.detail)
    Notice.objects.filter(pk__in=[notice.pk for notice in notices]).delete()
    return len(notices)


def _read(notice: Notice) -> Incoming | Rejected:
    event = read_event({**notice.fields, "name": notice.name}, OWN_SOURCE)
    return replace(event, count=notice.fields.get("count", 1)) if isinstance(event, Incoming) else event
