"""Searching text for the words that a person typed."""

import re
from collections.abc import Sequence
from unicodedata import normalize

from django.db import connection
from django.db.models import Q

LONGEST_SEARCH = 200


def containing(text: str, fields: Sequence[str]) -> Q:
    """Match rows that have every word of `text` in one of these fields, in any letter case.

    SQLite ignores case only in ASCII, and PostgreSQL follows its locale. To get the same results on both,
    each word becomes a regular expression that lists every form of every letter.
    """
    return Q(*(_has_word(word, fields) for word in normalize("NFC", text).split()))


def _has_word(word: str, fields: Sequence[str]) -> Q:
    lookup, value = "regex", "".join(map(_letter_pattern, word))
    # SQLite calls Python for each regular expression. For ASCII, its own LIKE finds the same, much faster.
    if word.isascii() and connection.vendor == "sqlite":
        lookup, value = "icontains", word
    return Q(*((f"{field}__{lookup}", value) for field in fields), _connector=Q.OR)


def _letter_pattern(letter: str) -> str:
    cases = {letter, letter.lower(), letter.upper(), letter.casefold()}
    forms = cases | {normalize("NFD", case) for case in cases}
    return f"(?:{'|'.join(map(re.escape, sorted(forms)))})"
