"""The bell and Home over HTTP."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.base.api.pagination import Pages
from apps.base.api.serializers import IdentityField, SettingsSerializer
from apps.inbox import attention
from apps.inbox.api.serializers import ItemSerializer, ReaderQuery, checked
from apps.inbox.attention import View
from apps.inbox.models import Item
from apps.inbox.readers import Reader, profile_named
from apps.workspaces import access
from apps.workspaces.api.base import PersonViewSet
from apps.workspaces.models import DEFAULT_PROFILE


class LimitQuery(serializers.Serializer[Any]):
    limit = serializers.IntegerField(default=attention.VISIBLE, min_value=0, max_value=Pages.max_page_size)


class HomeQuery(serializers.Serializer[Any]):
    workspace = IdentityField(required=False, help_text="A slug. Without it, all your workspaces.")
    profile = IdentityField(default=DEFAULT_PROFILE, help_text="The profile that the events came from.")
    all_profiles = serializers.BooleanField(default=False, help_text="Events from every profile.")
    receipt_profile = IdentityField(default=DEFAULT_PROFILE, help_text="The profile that you read as.")


class SurfaceQuery(serializers.Serializer[Any]):
    surface = serializers.ChoiceField(["bell", "home"], default="bell")


class AttentionSerializer(serializers.Serializer[Any]):
    snapshot = serializers.CharField(help_text="Stands for all `total` items, for 24 hours.")
    total = serializers.IntegerField()
    items = ItemSerializer(many=True)
    stops_escalations = serializers.IntegerField(help_text="How many of them have an escalation pending.")


class OverviewSerializer(serializers.Serializer[Any]):
    attention = AttentionSerializer()


class AcknowledgementSerializer(SettingsSerializer):
    snapshot = serializers.CharField()
    id = serializers.CharField(required=False, allow_null=True, help_text="Without it, all are cleared.")


class AttentionViewSet(PersonViewSet):
    queryset = Item.objects.none()
    serializer_class = AcknowledgementSerializer

    @extend_schema(parameters=[ReaderQuery, LimitQuery], responses=AttentionSerializer)
    def bell(self, request: Request) -> Response:
        """Your unread items, over all your workspaces and source profiles."""
        return Response(self._listing(self._bell()))

    @extend_schema(parameters=[HomeQuery, LimitQuery], responses=OverviewSerializer)
    def overview(self, request: Request) -> Response:
        """Needs you: your unread items that are at `attention` or above, or have an escalation pending."""
        return Response({"attention": self._listing(self._home())})

    @extend_schema(parameters=[SurfaceQuery, HomeQuery], responses={204: None})
    def acknowledge(self, request: Request) -> Response:
        """Clear a snapshot's items, or one. Repeat the list's own query. After a 409, load the list again."""
        view = self._home() if checked(SurfaceQuery, request)["surface"] == "home" else self._bell()
        body = self.validated()
        attention.acknowledge(view, body["snapshot"], body.get("id"))
        return Response(status=204)

    def _listing(self, view: View) -> Any:
        return AttentionSerializer(attention.attention(view, **checked(LimitQuery, self.request))).data

    def _bell(self) -> View:
        return View(Reader.of(self.person, checked(ReaderQuery, self.request)["profile"]), "bell")

    def _home(self) -> View:
        query = checked(HomeQuery, self.request)
        slug = query.get("workspace")
        return View(
            Reader.of(self.person, query["receipt_profile"], attr="receipt_profile"),
            "home",
            access.membership(self.person, slug).workspace if slug else None,
            None if query["all_profiles"] else profile_named(query["profile"]),
        )
