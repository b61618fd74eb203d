from apps.delivery.models.channel import Channel, Kind
from apps.delivery.models.line import WAITING, Line, Outcome

__all__ = ["WAITING", "Channel", "Kind", "Line", "Outcome"]
