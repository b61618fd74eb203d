"""The API of a workspace's channels."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.base.api.serializers import Headers, IdentityField, MomentField, SettingsSerializer, Several
from apps.delivery import channels
from apps.delivery.answers import Answer, Delivered
from apps.delivery.api import replays
from apps.delivery.channel_validation import MAX_ADDRESSES
from apps.delivery.kinds import team_kinds
from apps.delivery.models import Channel
from apps.delivery.replay import plan_channel_replay, replay_channel
from apps.workspaces.api.base import WorkspaceViewSet


class ChannelSerializer(SettingsSerializer):
    id = serializers.CharField(read_only=True)
    name = IdentityField()
    kind = serializers.CharField(help_text=f"For a new channel: {', '.join(team_kinds())}.")
    url = serializers.CharField(write_only=True, required=False, allow_blank=True)
    headers = Headers(write_only=True, required=False)
    addresses = Several(serializers.CharField(allow_blank=True), MAX_ADDRESSES, required=False)
    enabled = serializers.BooleanField(required=False)
    off_because = serializers.CharField(read_only=True, help_text="Why nothing goes out; empty while on.")
    tripped_at = serializers.DateTimeField(
        read_only=True, allow_null=True, help_text="When notifyhub turned it off, as its receiver was gone."
    )
    timeout_seconds = serializers.FloatField(required=False)
    rate_per_second = serializers.FloatField(required=False, allow_null=True)
    notification_suppress = serializers.BooleanField(required=False)


class NewChannelSerializer(ChannelSerializer):
    secret = serializers.CharField(required=False, help_text="A webhook's signing secret, shown this once.")

    def to_representation(self, channel: Channel) -> dict[str, Any]:
        fields = super().to_representation(channel)
        if not channel.secret:
            del fields["secret"]
        return fields


class ChannelTestSerializer(serializers.Serializer[Any]):
    ok = serializers.BooleanField()
    status = serializers.IntegerField(allow_null=True, help_text="The receiver's HTTP or SMTP status.")
    detail = serializers.CharField()

    def to_representation(self, answer: Answer) -> dict[str, Any]:
        return {"ok": isinstance(answer, Delivered), "status": answer.status, "detail": answer.detail}


class ChannelReplaySerializer(SettingsSerializer):
    since = MomentField(required=False, help_text="Leave out the lines that ended before this time.")


class ChannelViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkspaceViewSet):
    """The workspace's ways out: the built-in personal channels, and its team channels."""

    queryset = Channel.objects.none()
    serializer_class = ChannelSerializer

    def get_queryset(self) -> QuerySet[Channel]:
        return self.workspace.channels.all()

    @extend_schema(responses={201: NewChannelSerializer})
    def create(self, request: Request, **_: str) -> Response:
        channel = channels.create_channel(self.person, self.workspace, **self.validated())
        return Response(NewChannelSerializer(channel).data, status=201)

    def partial_update(self, request: Request, **_: str) -> Response:
        channel = channels.update_channel(self.person, self.get_object(), **self.validated(partial=True))
        return Response(ChannelSerializer(channel).data)

    def destroy(self, request: Request, **_: str) -> Response:
        channels.delete_channel(self.person, self.get_object())
        return Response(status=204)

    @extend_schema(request=None)
    @action(["POST"], detail=True, serializer_class=ChannelTestSerializer)
    def test(self, request: Request, **_: str) -> Response:
        """Send a dummy event, and show the receiver's answer."""
        return self.show(channels.test_channel(self.person, self.get_object()))

    @extend_schema(request=None)
    @action(["POST"], detail=True, serializer_class=NewChannelSerializer)
    def secret(self, request: Request, **_: str) -> Response:
        """Give a webhook a new signing secret. For a day, requests are signed with the old one too."""
        return Response(NewChannelSerializer(channels.renew_secret(self.person, self.get_object())).data)

    @extend_schema(responses=replays.ReplayedSerializer)
    @action(["POST"], detail=True, serializer_class=ChannelReplaySerializer)
    def replay(self, request: Request, **_: str) -> Response:
        """Send the channel's lines that failed, wait for a retry, or were skipped while it was off."""
        channel, since = self.get_object(), self.validated().get("since")
        return replays.replayed(
            replay_channel(self.person, channel, since), plan_channel_replay(channel, since)
        )

    @extend_schema(responses=replays.ReplayableSerializer)
    @replay.mapping.get
    def replayable(self, request: Request, **_: str) -> Response:
        """How many lines a replay would send."""
        return replays.replayable(plan_channel_replay(self.get_object()))
