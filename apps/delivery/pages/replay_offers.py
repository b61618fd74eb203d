"""What a page says of a replay: the offer before it, and the message after."""

from dataclasses import dataclass

from django.contrib import messages
from django.http import HttpRequest
from django.template.defaultfilters import pluralize

from apps.delivery.replay.plan import ReplayPlan


@dataclass(frozen=True, slots=True)
class Offer:
    """For `delivery/replay_offer.html`."""

    count: int
    # The address that the button posts to.
    url: str
    # The button turns the channel or the automation on first.
    turns_on: bool
    # Each problem that must be fixed before more lines can be replayed, and how many lines it holds back.
    left: list[tuple[str, int]]


def offer_of(plan: ReplayPlan, url: str, *, turns_on: bool = False) -> Offer:
    left = [(one.detail, lines) for one, lines in plan.left.items() if not one.lasting]
    return Offer(plan.count, url, turns_on, left)


def tell_replayed(request: HttpRequest, count: int) -> None:
    if count:
        messages.success(request, f"Replaying {count:,} deliver{pluralize(count, 'y,ies')}.")
    else:
        messages.info(request, "There is nothing to replay. It has all arrived, or is on its way.")
