from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from apps.events.planning import Policy

# Of a crowd, so many are named and the rest are counted.
MOST_NAMED = 5
# Of decisions, of groups of lines and of attempts, each.
MOST_STEPS = 100


@dataclass(frozen=True, slots=True)
class Step:
    at: datetime
    icon: str
    text: str
    tone: str = "plain"
    # A second, smaller line.
    note: str = ""
    # The words of a link that follows the text, and where it leads.
    label: str = ""
    url: str | None = None
    # When something that waits will go on.
    until: datetime | None = None


def named(names: Sequence[str], total: int) -> str:
    """As in "ada, ben and 40 more"."""
    words = [*names, f"{total - len(names):,} more"] if total > len(names) else list(names)
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def chooser(policy: str, name: str) -> str:
    return "Catalog" if policy == Policy.CATALOG else f"{policy.capitalize()} “{name}”"
