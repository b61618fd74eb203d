"""The API of a person's own push subscriptions."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.base.api.serializers import SettingsSerializer
from apps.delivery import devices
from apps.delivery.models import Device
from apps.workspaces.api.base import WorkspaceViewSet


class PushKeysSerializer(serializers.Serializer[None]):
    p256dh = serializers.CharField()
    auth = serializers.CharField()


class PushSubscriptionSerializer(serializers.Serializer[Device]):
    """Other members, such as `expirationTime`, are the browser's business and are ignored."""

    id = serializers.CharField(read_only=True)
    name = serializers.CharField(read_only=True, help_text="From the User-Agent header.")
    created_at = serializers.DateTimeField(read_only=True)
    endpoint = serializers.CharField(write_only=True)
    keys = PushKeysSerializer(write_only=True)


class PushPublicKeySerializer(SettingsSerializer):
    public_key = serializers.CharField(help_text="The browser's `applicationServerKey`, in base64url.")


@extend_schema(tags=["push-subscriptions"])
class DeviceViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkspaceViewSet):
    """Your own devices that take push. They are the same in each of your workspaces."""

    open_to_members = True
    queryset = Device.objects.none()
    serializer_class = PushSubscriptionSerializer

    def get_queryset(self) -> QuerySet[Device]:
        return self.person.devices.all()

    def create(self, request: Request, **_: str) -> Response:
        """Add a browser's `PushSubscription`. Sending it again changes nothing."""
        session_key, user_agent = request.session.session_key or "", request.headers.get("User-Agent", "")
        return self.show(devices.subscribe(self.person, self.validated(), session_key, user_agent), 201)

    def destroy(self, request: Request, **_: str) -> Response:
        devices.unsubscribe(self.person, self.get_object())
        return Response(status=204)

    @action(["GET"], detail=False, serializer_class=PushPublicKeySerializer)
    def key(self, request: Request, **_: str) -> Response:
        """The key to subscribe with."""
        return Response({"public_key": devices.public_key()})
