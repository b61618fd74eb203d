"""All that happened to one event, in time order. However large its ledger is, the story stays short."""

from operator import attrgetter

from apps.events.models import Event
from apps.explain.timeline import happenings, sends
from apps.explain.timeline.step import Step
from apps.workspaces.access import Actor


def timeline_of(actor: Actor, event: Event) -> list[Step]:
    """Steps of one moment keep the order in which they stand here, which is that of cause and effect."""
    steps = [
        happenings.arrival(event),
        *happenings.resolves(event),
        *happenings.decisions(actor, event),
        *sends.steps_of(actor, event),
        *happenings.repeats(event),
        *happenings.acknowledgements(event),
        *happenings.resolution(event),
        *happenings.pending_escalations(event),
    ]
    return sorted(steps, key=attrgetter("at"))
