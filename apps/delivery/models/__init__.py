from apps.delivery.models.channel import Channel
from apps.delivery.models.device import Device, PushKey
from apps.delivery.models.lane import ChannelOutage, Lane
from apps.delivery.models.line import TONES, UNDELIVERED, WAITING, Line, Outcome, channel_lane

__all__ = [
    "TONES",
    "UNDELIVERED",
    "WAITING",
    "Channel",
    "ChannelOutage",
    "Device",
    "Lane",
    "Line",
    "Outcome",
    "PushKey",
    "channel_lane",
]
