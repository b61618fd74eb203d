import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.events.levels import read_level
from apps.events.models import Event
from apps.presets.filters import BadFilter, parse

CASES = json.loads(Path(__file__).with_name("filters.json").read_text())
PIECES = [
    "agent",
    "severity",
    "run",
    "warning",
    "AND",
    "or",
    "=",
    "!=",
    "<",
    "(",
    ")",
    "'",
    '"',
    "\\",
    "9",
    "é",
    " ",
    " ",
]


def holds(text, name="task.run_failed", level="attention", data=()):
    return parse(text).holds(Event(name=name, level=read_level(level), data=dict(data)), "acme")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["filter"])
def test_a_filter_holds_fails_or_is_refused(case):
    if case["result"] == "refused":
        with pytest.raises(BadFilter):
            parse(case["filter"])
    else:
        assert holds(case["filter"], **case["event"]) is case["result"]


@pytest.mark.parametrize(
    "text",
    ["workspace = acme", "agent = or or run = 1.0", "(run=1)and(agent='')", r'task = "a \"b\""', " \n"],
)
def test_more_that_holds(text):
    assert holds(text, data={"run_id": 1, "task": 'a "b"'})


@pytest.mark.parametrize(
    ("text", "position", "words"),
    [
        ("agent = a AND colour = red", 15, "no field colour"),
        ("severity >= loud", 13, "no level"),
        ("agent a", 7, "one of ="),
        ("(agent = a", 11, "closing parenthesis"),
        ("agent = 'a", 9, "never closed"),
        ("agent = a AND", 14, "a comparison"),
        ("(" * 33 + "run = 1" + ")" * 33, 34, "32 deep"),
        ("(" * 990 + "run = 1" + ")" * 990, 34, "32 deep"),
        ("run = " + "1" * 2000, 2001, "2,000 characters"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refusal_says_where_and_why(text, position, words):
    with pytest.raises(BadFilter, match=words) as refusal:
        parse(text)

    assert refusal.value.position == position


def test_thirty_two_levels_are_allowed():
    assert holds("(" * 32 + "run = ''" + ")" * 32)


@pytest.mark.slow
@settings(max_examples=1000)
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_parsed_or_refused_with_a_position(text):
    try:
        result = holds(text, data={"run": 7})
    except BadFilter as refusal:
        result = refusal.position - 1

    assert isinstance(result, bool) or 0 <= result <= len(text)
