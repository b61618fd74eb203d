from apps.connectors.models import Connector
from apps.delivery.transport.redaction import excerpt, spellings


def redacted(text: str, connector: Connector) -> str:
    """The start of what a connector said, fit to be stored and shown."""
    return excerpt(text, spellings(connector.url, *connector.headers.values()))
