"""What a preset that is being typed would make of the installation's recent events."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from apps.catalog.models import Entry
from apps.events.models import Audience, Event
from apps.presets import filters, shape
from apps.presets.policy import matches
from apps.workspaces.models import GLOBAL
from apps.workspaces.web import places
from apps.workspaces.web.guards import PageRequest

NEWEST_EVENTS = 5000
MOST_TRIED = 50
MOST_SHOWN = 6
_AROUND = 40


@dataclass(frozen=True, slots=True)
class Fault:
    """A bad filter's message, and its text around the character at fault."""

    message: str
    before: str
    at: str
    after: str


@dataclass(frozen=True, slots=True)
class Sample:
    event: Event
    holds: bool
    # Empty unless the operator is an admin of the event's workspace, and so could read it there.
    title: str


@dataclass(slots=True)
class Preview:
    patterns: Sequence[str]
    fault: Fault | None = None
    # What was typed as a pattern and is none.
    malformed: list[str] = field(default_factory=list)
    # The patterns that match no eligible name.
    idle: list[str] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)

    @property
    def matching(self) -> int:
        return sum(sample.holds for sample in self.samples)

    @property
    def shown(self) -> list[Sample]:
        return sorted(self.samples, key=lambda sample: not sample.holds)[:MOST_SHOWN]


def eligible_names() -> list[str]:
    entries = Entry.objects.filter(workspace__slug=GLOBAL, notifies=True).exclude(audience=Audience.PERSON)
    return sorted(entries.values_list("name", flat=True))


def suggestions() -> dict[str, list[str]]:
    """The eligible names, by family."""
    families = defaultdict(list)
    for name in eligible_names():
        families[name.partition(".")[0]].append(name)
    return dict(families)


def preview_of(request: PageRequest, patterns: Sequence[str], text: str) -> Preview:
    typed, eligible = patterns[: shape.MOST_PATTERNS], eligible_names()
    preview = Preview([pattern for pattern in typed if shape.is_pattern(pattern)])
    preview.malformed = [pattern for pattern in typed if pattern not in preview.patterns]
    found = {pattern: [name for name in eligible if matches(pattern, name)] for pattern in preview.patterns}
    preview.idle = [pattern for pattern, names in found.items() if not names]
    try:
        condition = filters.parse(text)
    except filters.BadFilter as error:
        preview.fault = _fault(text, error)
        return preview
    readable = {member.workspace_id for member in places.memberships(request) if member.is_admin}
    for event in _recent({name for names in found.values() for name in names}):
        title = event.title if event.workspace_id in readable else ""
        preview.samples.append(Sample(event, condition.holds(event, event.workspace.slug), title))
    return preview


def _recent(names: set[str]) -> list[Event]:
    newest = Event.objects.order_by("-uid").values("uid")[:NEWEST_EVENTS]
    events = Event.objects.filter(uid__in=newest, name__in=names, from_outbox=False, merged_into=None)
    events = events.exclude(audience=Audience.PERSON).select_related("workspace").defer("body", "decisions")
    return list(events.order_by("-uid")[:MOST_TRIED])


def _fault(text: str, error: filters.BadFilter) -> Fault:
    at = error.position - 1
    before = ("…" if at > _AROUND else "") + text[max(0, at - _AROUND) : at]
    after = text[at + 1 : at + _AROUND] + ("…" if len(text) > at + _AROUND else "")
    return Fault(error.problem.detail, before, text[at : at + 1].strip() or " ", after)
