"""Globs over event names: `*` stays inside a dotted segment, `**` crosses segments, all else is literal."""

import re
from collections import defaultdict

_TOKENS = re.compile(r"\*+|.", re.DOTALL)


class Glob:
    """Follows every way of matching at once, one bit for each, so no pattern can make it backtrack."""

    def __init__(self, pattern: str) -> None:
        tokens = _TOKENS.findall(pattern)
        # Bit n stands for "the first n tokens are matched".
        self._end = 1 << len(tokens)
        self._stars = self._double_stars = 0
        self._literals: dict[str, int] = defaultdict(int)
        for position, token in enumerate(tokens):
            if token[0] != "*":
                self._literals[token] |= 1 << position
            else:
                self._stars |= 1 << position
                self._double_stars |= (len(token) > 1) << position

    def matches(self, name: str) -> bool:
        reached = self._past_stars(1)
        for character in name:
            staying = self._double_stars if character == "." else self._stars
            reached = self._past_stars(reached & staying | (reached & self._literals.get(character, 0)) << 1)
            if not reached:
                return False
        return bool(reached & self._end)

    def _past_stars(self, reached: int) -> int:
        """A star may match nothing. No two are neighbours, so one step is enough."""
        return reached | (reached & self._stars) << 1
