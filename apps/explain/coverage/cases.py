"""Sorts the events of one name into cases, by the rules whose conditions they meet.

A case is an event that meets one rule's conditions and says nothing more. So a rule without conditions covers
for all the others, and a rule for the north does not cover for one for the south. A rule for "north or south"
makes two cases if other rules tell those apart, and is then covered by a rule for each.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

from apps.base.words import listed
from apps.events.matching import Condition
from apps.rules.policy import RuleFact

# The combinations of values that are tried for one rule.
MOST_CASES = 100


class Case(NamedTuple):
    conditions: tuple[Condition, ...]
    # The ids of the rules that such an event meets.
    rule_ids: frozenset[int]

    @property
    def where(self) -> str:
        """As in "depot.region is north". It is empty for any event."""
        return " and ".join(
            f"{one.field} is {listed((value or 'empty' for value in one.values), 'or')}"
            for one in self.conditions
        )


def cases_of(rules: Sequence[RuleFact]) -> list[Case]:
    """One case for each set of rules that an event can meet in this way, the smallest sets first."""
    index = _Index(rules)
    cases: dict[frozenset[int], Case] = {}
    for rule in sorted(rules, key=lambda rule: len(rule.conditions)):
        for conditions in islice(product(*map(index.split, rule.conditions)), MOST_CASES):
            rule_ids = index.rules_met_by(conditions)
            cases.setdefault(rule_ids, Case(conditions, rule_ids))
    return sorted(cases.values(), key=lambda case: len(case.rule_ids))


class _Index:
    """Finds the conditions that a value meets by one look-up, as an event may have hundreds of rules."""

    def __init__(self, rules: Sequence[RuleFact]) -> None:
        numbers: dict[Condition, int] = {}
        self._needs = {
            rule.id: {numbers.setdefault(one, len(numbers)) for one in rule.conditions} for rule in rules
        }
        self._met: dict[tuple[str, str], set[int]] = defaultdict(set)
        for condition, number in numbers.items():
            for value in condition.values:
                self._met[condition.field, value].add(number)

    def split(self, condition: Condition) -> Iterator[Condition]:
        """Divide the condition's values into groups that no rule tells apart."""
        groups = defaultdict(list)
        for value in condition.values:
            groups[frozenset(self._met[condition.field, value])].append(value)
        return (Condition(condition.field, tuple(values)) for values in groups.values())

    def rules_met_by(self, conditions: Sequence[Condition]) -> frozenset[int]:
        met = set[int]().union(*(self._met[one.field, one.values[0]] for one in conditions))
        return frozenset(rule_id for rule_id, needs in self._needs.items() if needs <= met)
