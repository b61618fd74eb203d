"""The API of the installation's gateways, and of a person's own contacts."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.base.api.serializers import SettingsSerializer
from apps.delivery import contacts, gateways
from apps.delivery.api.channels import ChannelTestSerializer
from apps.delivery.models import Contact, Gateway
from apps.workspaces import access
from apps.workspaces.api.base import PersonViewSet


class GatewaySerializer(SettingsSerializer):
    id = serializers.CharField(read_only=True)
    name = serializers.CharField(max_length=gateways.MAX_NAME_LENGTH)
    url = serializers.CharField(
        write_only=True, help_text="An Apprise URL with `{address}` in place of the target."
    )
    outsiders = serializers.BooleanField(
        required=False, help_text="Whether it also takes the phone numbers in a rule's `from_event`."
    )


class GatewayViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, PersonViewSet):
    """The services through which the phone channel sends. Everyone reads them, and operators change them."""

    queryset = Gateway.objects.defer("url")
    serializer_class = GatewaySerializer

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        if self.action in ("create", "partial_update", "destroy"):
            access.require_operator(self.person)

    def create(self, request: Request) -> Response:
        return self.show(gateways.create_gateway(self.person, **self.validated()), 201)

    def partial_update(self, request: Request, **_: str) -> Response:
        """A new URL keeps the contacts, and so must be for the same service."""
        changes = self.validated(partial=True)
        return self.show(gateways.update_gateway(self.person, self.get_object(), **changes))

    def destroy(self, request: Request, **_: str) -> Response:
        """Delete the gateway, and everyone's contacts on it."""
        gateways.delete_gateway(self.person, self.get_object())
        return Response(status=204)


class ContactSerializer(SettingsSerializer):
    id = serializers.CharField(read_only=True)
    gateway = serializers.CharField(
        max_length=gateways.MAX_NAME_LENGTH, help_text="The gateway's name or id."
    )
    address = serializers.CharField(max_length=200, help_text="Such as a phone number or an ntfy topic.")
    confirmed = serializers.BooleanField(read_only=True)
    created_at = serializers.DateTimeField(read_only=True)
    code_expires_at = serializers.DateTimeField(read_only=True, allow_null=True)


class ContactCodeSerializer(SettingsSerializer):
    code = serializers.CharField(max_length=20, help_text="The six digits that were sent to the contact.")


@extend_schema(tags=["contacts"])
class ContactViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, PersonViewSet):
    """Your own addresses on the gateways. They are the same in each of your workspaces."""

    queryset = Contact.objects.none()
    serializer_class = ContactSerializer

    def get_queryset(self) -> QuerySet[Contact]:
        return self.person.contacts.select_related("gateway")

    def create(self, request: Request) -> Response:
        """Add a contact, and send it a code. Sending an unconfirmed one again gets it a new code.

        The answer is 409 if the code could not be sent, and 429 if too many were asked for.
        """
        given = self.validated()
        gateway = gateways.find_gateway(given["gateway"])
        return self.show(contacts.add_contact(self.person, gateway, given["address"]), 201)

    def destroy(self, request: Request, **_: str) -> Response:
        contacts.remove_contact(self.person, self.get_object())
        return Response(status=204)

    @extend_schema(responses=ContactSerializer)
    @action(["POST"], detail=True, serializer_class=ContactCodeSerializer)
    def confirm(self, request: Request, **_: str) -> Response:
        """Confirm the contact with its code. After five wrong ones it needs a new code."""
        contact = contacts.confirm_contact(self.person, self.get_object(), self.validated()["code"])
        return Response(ContactSerializer(contact).data)

    @extend_schema(request=None)
    @action(["POST"], detail=True, serializer_class=ChannelTestSerializer)
    def test(self, request: Request, **_: str) -> Response:
        """Send an urgent test page to a confirmed contact, and show the gateway's answer."""
        return self.show(contacts.page_me_now(self.person, self.get_object()))
