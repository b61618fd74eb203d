"""Whom a rule has paged. This is part of the release step, so it writes nothing and never reads the clock."""

from collections.abc import Sequence
from datetime import datetime

from apps.base import bulk
from apps.delivery.models import Line, Outcome
from apps.dispatch.pipeline.reach import has_reached
from apps.events.models import Alert, Page
from apps.events.planning import IN_APP, Policy


def pages_of(released: Sequence[Line], alert: Alert, now: datetime) -> list[Page]:
    """One page for each person and wave, from the lines of a firing that have just passed the gates.

    A rule's line that was skipped as a duplicate counts if another line takes the firing to that person at
    this moment, as the catalog's does to an admin. If they had it earlier, nothing new has reached them.
    """
    to_members = (one for one in released if one.policy == Policy.RULE and one.recipient_id)
    named = dict.fromkeys((one.recipient_id, one.stage) for one in to_members if has_reached(one))
    if not named:
        return []
    going = (one for one in released if one.outcome != Outcome.SKIPPED)
    # An in-app line without a recipient is the item that everyone shares.
    reached = {
        (one.recipient_id, one.stage) for one in going if one.recipient_id or one.channel_name == IN_APP
    }
    return [
        bulk.unsaved(Page, workspace_id=alert.workspace_id, alert_id=alert.id, person_id=person, at=now)
        for person, stage in named
        if (person, stage) in reached or (None, stage) in reached
    ]
