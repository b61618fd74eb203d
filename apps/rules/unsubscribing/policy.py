"""Who has unsubscribed from what, as plain values that release and the check before a send both ask."""

from dataclasses import dataclass
from typing import Protocol

from apps.catalog.models import UnsubscribedType
from apps.events.params import LineParams, params_of
from apps.events.planning import Policy
from apps.events.reasons import Reason
from apps.rules.models import Unsubscribed

# A member's person id, or an outsider's address.
Reader = int | str


class EmailLine(Protocol):
    """A line on the email channel, or the claim on one."""

    @property
    def policy(self) -> str: ...
    @property
    def policy_id(self) -> int | None: ...
    @property
    def recipient_id(self) -> int | None: ...
    @property
    def address(self) -> str: ...
    @property
    def escalation(self) -> bool: ...
    @property
    def params(self) -> LineParams | None: ...


def reader_of(line: EmailLine) -> Reader:
    return line.recipient_id or line.address


def is_of_an_escalation(line: EmailLine) -> bool:
    """Whoever an escalation told of a trouble must also hear of its end."""
    return line.escalation or "escalated" in params_of(line)


@dataclass(frozen=True, slots=True)
class Unsubscriptions:
    # Each reader with a rule's id. An outsider who wants no email at all has None for it.
    rules: frozenset[tuple[Reader, int | None]]
    # Each person with a type whose email from the catalog they have stopped.
    types: frozenset[tuple[int, str]]

    def covers(self, reader: Reader, rule_id: int | None) -> bool:
        return (reader, rule_id) in self.rules or (reader, None) in self.rules

    def objection(self, line: EmailLine, event_type: str) -> Reason | None:
        reader = reader_of(line)
        if (reader, None) in self.rules:
            return Reason.OPTED_OUT
        if is_of_an_escalation(line):
            return None
        if line.policy == Policy.RULE:
            return Reason.UNSUBSCRIBED if (reader, line.policy_id) in self.rules else None
        return Reason.OPTED_OUT if (reader, event_type) in self.types else None


def load_unsubscriptions(workspace_id: int) -> Unsubscriptions:
    rules = Unsubscribed.objects.filter(workspace=workspace_id).values_list(
        "member__person", "address", "rule"
    )
    types = UnsubscribedType.objects.filter(member__workspace=workspace_id)
    return Unsubscriptions(
        frozenset((person_id or address, rule_id) for person_id, address, rule_id in rules),
        frozenset(types.values_list("member__person", "type")),
    )
