from apps.delivery.models.channel import Channel, Kind
from apps.delivery.models.lane import Lane
from apps.delivery.models.line import UNDELIVERED, WAITING, Line, Outcome, channel_lane

__all__ = ["UNDELIVERED", "WAITING", "Channel", "Kind", "Lane", "Line", "Outcome", "channel_lane"]
