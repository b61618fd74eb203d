"""Requests that are right but for one value. Wholly generated ones seldom get past the first check."""

from copy import deepcopy

AWKWARD = [
    *(None, True, 0, -1, 0.5, 5e-324, 2**31, 2**63 - 1, -(2**63) + 1, 1e18),
    *([], [None], [[]], [{}], ["a", "a"], {}, {"": None}),
    *("", " ", "\n", ".", "..", "a/b", "%", "*", "{{", "{0}", "a@b", "x" * 101, "x" * 255, "x" * 5000),
    # Text that grows or changes its kind when it is folded, normalised or read as a number.
    *(
        "ß" * 100,
        "İ" * 64,
        "\ufdfa" * 64,
        "🚚" * 512,
        "²",
        "٣",
        "\u2028",
        "NaN",
        "1e999",
        "9" * 19,
        "9" * 5000,
    ),
    *("0001-01-01T00:00:00+14:00", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59-12:00"),
    *("9999-12-31T23:59:59Z", "9998-12-31T23:59:59Z", "2026-02-30T00:00:00Z", "2026-05-04", "24:00"),
]
LEFT_OUT = object()


def _places_in(document, place=()):
    """The path to each value, the document's own first."""
    yield place
    if isinstance(document, dict | list):
        for key in document if isinstance(document, dict) else range(len(document)):
            yield from _places_in(document[key], (*place, key))


def _with_value(document, place, value):
    if not place:
        return value
    parent = changed = deepcopy(document)
    for key in place[:-1]:
        parent = parent[key]
    if value is LEFT_OUT:
        del parent[place[-1]]
    else:
        parent[place[-1]] = value
    return changed


def spoilt(document):
    """`document` with each awkward value in each place, and with each place left out."""
    for place in _places_in(document):
        for value in [*AWKWARD, LEFT_OUT] if place else AWKWARD:
            yield _with_value(document, place, value)
