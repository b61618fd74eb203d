"""Reading a phone number as people write it."""

import re

# The (0) of "+49 (0)151" is dialled only within the country.
_DECORATION = re.compile(r"\(0\)|[ ().\u00a0\u202f\u2010-\u2015\u202a\u202c\u202d-]")
_INTERNATIONAL = re.compile(r"(?:\+|00)([1-9][0-9]{6,14})")


def as_phone_number(text: str) -> str | None:
    """Such as "+491512345678". None without a country code, since a guess could reach a stranger."""
    found = _INTERNATIONAL.fullmatch(_DECORATION.sub("", text))
    return f"+{found[1]}" if found else None


def is_phone_number(address: str) -> bool:
    """Tells a stored phone number from an email address, which may start with a plus too."""
    return address.startswith("+") and "@" not in address
