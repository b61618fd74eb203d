"""A summary at its attempt. Each of its lines passes the check that it would pass alone."""

from collections.abc import Callable, Mapping, Sequence
from uuid import UUID

from apps.base.links import absolute
from apps.delivery import bundles
from apps.delivery.courier.summaries import put_down
from apps.delivery.courier.work import Claim, Destination, Skip
from apps.delivery.message import Message
from apps.delivery.summary import sum_up
from apps.dispatch.setup import current_setup
from apps.events.models import Event
from apps.events.reasons import Reason
from apps.rules.unsubscribing.links import with_way_out
from apps.worker.destinations.items import items_of
from apps.worker.destinations.messages import events_of

# Gives each claim's message, or why it may no longer go, in their order.
Check = Callable[[Sequence[Claim], Mapping[UUID, Event]], Sequence[Message | Skip]]


def messages_for(
    claims: Sequence[Claim], destination: Destination, check: Check
) -> list[tuple[Claim, Message | Skip]]:
    """Each claim with its own message or, if it carries others, with their summary."""
    single = [claim for claim in claims if not claim.carries]
    checked = check(single, events_of(single)) if single else []
    summed = [(claim, _summary_of(claim, destination, check)) for claim in claims if claim.carries]
    return [*summed, *zip(single, checked, strict=True)]


def _summary_of(carrier: Claim, destination: Destination, check: Check) -> Message | Skip:
    claims = [carrier, *bundles.claims_of_riders(carrier)]
    events = Event.objects.defer("data", "decisions").in_bulk({claim.event_id for claim in claims})
    checked = check(claims, events)
    if skips := [one for one in checked if isinstance(one, Skip)]:
        put_down(destination, carrier, skips)
    messages = [one for one in checked if isinstance(one, Message)]
    if isinstance(checked[0], Skip) or len(messages) == 1:
        return checked[0]
    return _as_one(messages, claims)


def _as_one(messages: Sequence[Message], claims: Sequence[Claim]) -> Message:
    slug = current_setup(messages[0].event.workspace_id).facts.slug
    if messages[0].recipient is None:
        return sum_up(messages, "in a burst", absolute(f"/inbox?workspace={slug}"))
    capped = all(one.params.get("summary") == Reason.HOURLY_CAP for one in claims)
    occasion = "past your hourly cap" if capped else "from your quiet hours"
    in_inbox = {uid for uid, _ in items_of(claims)}
    not_in_inbox = {one.event.uid for one in messages} - in_inbox
    url = absolute(f"/inbox?workspace={slug}&unread=true" if in_inbox else f"/why?workspace={slug}")
    return with_way_out(sum_up(messages, occasion, url, not_in_inbox), messages)
