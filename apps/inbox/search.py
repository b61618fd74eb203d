"""Search in any letter case, with the same results on every database.

SQLite folds only ASCII, and what PostgreSQL folds depends on its locale, so the pattern itself spells out
each letter's forms.
"""

import re
from unicodedata import normalize

from django.db.models import Q

_FIELDS = ("title", "body", "subject", "name")


def containing(text: str) -> Q:
    """Items whose event has every word of `text`, each in any of its searched fields."""
    return Q(*(_has(word) for word in normalize("NFC", text).split()))


def _has(word: str) -> Q:
    pattern = "".join(map(_any_form, word))
    return Q(*((f"event__{field}__regex", pattern) for field in _FIELDS), _connector=Q.OR)


def _any_form(letter: str) -> str:
    cases = {letter, letter.lower(), letter.upper(), letter.casefold()}
    forms = cases | {normalize("NFD", case) for case in cases}
    return f"(?:{'|'.join(map(re.escape, sorted(forms)))})"
