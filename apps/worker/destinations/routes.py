"""What all lines of routes share, and the ones that post to a team channel."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from apps.delivery.courier.work import Claim, Skip
from apps.delivery.message import Message
from apps.delivery.models import Line
from apps.dispatch.setup import Setup
from apps.events.models import Event
from apps.events.reasons import Reason
from apps.routing import placeholders, rights, stops
from apps.worker.destinations.messages import message_of
from apps.workspaces.directory import Recipient


def author_of(claim: Claim, setup: Setup) -> Recipient | None:
    return setup.facts.people.get(claim.params["author"])


def stop(claim: Claim, reason: Reason, riders: Sequence[Line] = ()) -> Skip:
    if reason is Reason.AUTHOR_GONE:
        route_ids = {claim.policy_id, *(rider.policy_id for rider in riders)}
        stops.disable_routes(route_ids, claim.params["author"])
    return Skip(claim, reason, rights.outcome_of(reason))


def rendered(given: Any, message: Message) -> dict[str, Any]:
    return dict(placeholders.render(given, message.event, message.inbox_url))


def post(claim: Claim, event: Event, setup: Setup) -> Message | Skip:
    if reason := rights.author_barred(author_of(claim, setup)):
        return stop(claim, reason)
    message = message_of(claim, event)
    given, reworded = rendered(claim.params["input"], message), copy(event)
    reworded.title = str(given.get("title") or event.title)
    reworded.body = str(given.get("body") or event.body)
    return replace(message, event=reworded)
