from collections.abc import Callable

from django.db import close_old_connections

from apps.base.trouble import Trouble


class Drain:
    """One kind of work, as a task or the sweep runs it: on a sound connection, and never raising."""

    def __init__(self, name: str, function: Callable[[], object]) -> None:
        self.name = name
        self._function = function
        self._trouble = Trouble(f"The work {name!r}")

    def run(self) -> None:
        with self._trouble:
            close_old_connections()  # The database may have restarted.
            self._function()
