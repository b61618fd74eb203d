import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.events.matching import Glob

CASES = json.loads(Path(__file__).with_name("globs.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['pattern'][:20]} {case['name'][:20]}")
def test_which_names_a_glob_matches(case):
    assert Glob(case["pattern"]).matches(case["name"]) is case["matches"]


def naive(pattern, name):
    if not pattern.startswith("*"):
        return pattern[:1] == name[:1] and (not pattern or naive(pattern[1:], name[1:]))
    crosses = pattern.startswith("**")
    rest, reach = (pattern[2:], name) if crosses else (pattern[1:], name.partition(".")[0])
    return any(naive(rest, name[length:]) for length in range(len(reach) + 1))


@pytest.mark.slow
@settings(max_examples=1000)
@given(st.text("ab.**", max_size=7), st.text("ab.*", max_size=7))
def test_it_agrees_with_trying_every_split(pattern, name):
    assert Glob(pattern).matches(name) == naive(pattern, name)
