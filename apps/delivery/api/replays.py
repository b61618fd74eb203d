"""The responses of a replay, which are the same for a channel, a route, an automation and a cursor."""

from typing import Any

from rest_framework import serializers
from rest_framework.response import Response

from apps.delivery.replay.plan import ReplayPlan


class LeftSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    detail = serializers.CharField(help_text="What is in the way.")
    lines = serializers.IntegerField()


class ReplayableSerializer(serializers.Serializer[Any]):
    replayable = serializers.IntegerField(help_text="How many lines a replay would send now.")
    left = LeftSerializer(
        many=True, help_text="The lines that a fault stopped, and that cannot go as things are."
    )


class ReplayedSerializer(serializers.Serializer[Any]):
    replayed = serializers.IntegerField()
    left = LeftSerializer(many=True, required=False, help_text="Present if some lines could not go.")


def replayable(plan: ReplayPlan) -> Response:
    return Response({"replayable": plan.count, "left": _left(plan)})


def replayed(count: int, afterwards: ReplayPlan) -> Response:
    left = _left(afterwards)
    return Response({"replayed": count, **({"left": left} if left else {})})


def _left(plan: ReplayPlan) -> list[dict[str, Any]]:
    return [{"code": one.code, "detail": one.detail, "lines": lines} for one, lines in plan.left.items()]
