import logging
from types import TracebackType

logger = logging.getLogger(__name__)


class Trouble:
    """Surrounds a step that is repeated for ever. A failure ends that turn only, and is logged once."""

    def __init__(self, step: str) -> None:
        self._step = step
        self._kind: type[BaseException] | None = None

    @property
    def ongoing(self) -> bool:
        return self._kind is not None

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> bool:
        if kind is None and self.ongoing:
            logger.info("%s works again.", self._step)
        elif kind is not self._kind:
            logger.error("%s failed, and will be tried again.", self._step, exc_info=error)
        self._kind = kind
        return isinstance(error, Exception)
