"""Telling people that the cap kept something from them. The notices of one hour merge into one."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from apps.base.links import absolute
from apps.catalog.policy import CAP_NOTICE
from apps.delivery.models import Line
from apps.dispatch.facts import current
from apps.dispatch.pipeline.caps import CAP
from apps.events.planning import Policy
from apps.workspaces.notices import announce


def tell_the_capped(lines: Sequence[Line]) -> None:
    """`lines` are of one workspace. An outsider is not told, since that would be one email more."""
    if not lines:
        return
    facts = current(lines[0].workspace_id).facts
    missed = defaultdict(list)
    for line in lines:
        if person := facts.people.get(line.recipient_id):
            missed[person.username, line.policy].append(line)
    for (username, policy), theirs in missed.items():
        words = _of_rules(facts.slug) if policy == Policy.RULE else _of_the_catalog(facts.slug, theirs)
        count = len({line.event_id for line in theirs})
        announce(facts.workspace_id, CAP_NOTICE.name, to=username, count=count, **words)


def _of_rules(slug: str) -> dict[str, Any]:
    return {
        "subject": "rules",
        "body": f"Rules send one person {CAP} notifications an hour at most. The link lists the rest.",
        "link": absolute(f"/held-back?workspace={slug}"),
    }


def _of_the_catalog(slug: str, lines: Sequence[Line]) -> dict[str, Any]:
    """This one goes out on the channels that fell quiet, so that the quiet is not taken for calm."""
    return {
        "subject": "catalog",
        "title": "More is waiting in your inbox",
        "body": f"You have had {CAP} messages within the hour. For now, the rest go to your inbox alone.",
        "link": absolute(f"/inbox?workspace={slug}"),
        "data": {"channels": sorted({line.channel_name for line in lines})},
    }
