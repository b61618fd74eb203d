"""The client's errors, and the redaction of what they quote. This can be imported without the SDK."""

from apps.connectors.models import Connector
from apps.delivery.transport.redaction import excerpt, spellings


class ConnectorError(Exception):
    """A failure, with a `detail` fit to show. `unreachable` means that the connector gave no answer."""

    def __init__(self, detail: str, unreachable: bool = False) -> None:
        super().__init__(detail)
        self.detail = detail
        self.unreachable = unreachable
        # The wait that the connector's `Retry-After` header asked for.
        self.pause_seconds: float | None = None


class ConnectorRefused(ConnectorError):
    """The guard on outbound requests did not allow a connection to this address."""

    def __init__(self, detail: str) -> None:
        super().__init__(detail, unreachable=True)


def redacted(text: str, connector: Connector) -> str:
    """The start of a connector's answer without its secrets, so that it can be stored and shown."""
    return excerpt(text, spellings(connector.url, *connector.headers.values()))
