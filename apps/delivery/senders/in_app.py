"""The inbox. It has nothing to send, because the pipeline writes the inbox's items itself."""

from apps.delivery.kinds import Kind
from apps.events.planning import IN_APP

KIND = Kind(name=IN_APP, label="In-app", position=1, send=None)
