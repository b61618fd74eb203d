from apps.connectors.models import Connector
from apps.delivery.transport.redaction import excerpt, spellings


class ConnectorError(Exception):
    """What went wrong, in words for a page. It is `unreachable` if it gave no answer at all."""

    def __init__(self, detail: str, unreachable: bool = False) -> None:
        super().__init__(detail)
        self.detail = detail
        self.unreachable = unreachable
        # What its `Retry-After` asked for.
        self.pause_seconds: float | None = None


class ConnectorRefused(ConnectorError):
    """The guard would not dial it."""

    def __init__(self, detail: str) -> None:
        super().__init__(detail, unreachable=True)


def redacted(text: str, connector: Connector) -> str:
    """The start of what a connector said, fit to be stored and shown."""
    return excerpt(text, spellings(connector.url, *connector.headers.values()))
