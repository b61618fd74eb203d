"""The one scale of urgency. A level sorts and filters; it never grants anything."""

from django.db import models


class Level(models.IntegerChoices):
    INFO = 0, "info"
    ATTENTION = 1, "attention"
    URGENT = 2, "urgent"

    @property
    def severity(self) -> str:
        """The level's name in formats that say `severity`."""
        return ("info", "warning", "critical")[self]

    @property
    def tone(self) -> str:
        """The colour that pages give it."""
        return ("plain", "warn", "bad")[self]


_BY_WORD = {
    **dict.fromkeys(("info", "success", "ok"), Level.INFO),
    **dict.fromkeys(("attention", "warning", "warn"), Level.ATTENTION),
    **dict.fromkeys(("urgent", "critical", "error", "failure"), Level.URGENT),
}


def read_level(word: object) -> Level | None:
    """The level that `word` names, in any letter case."""
    return _BY_WORD.get(word.strip().lower()) if isinstance(word, str) else None
