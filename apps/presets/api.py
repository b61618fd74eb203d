"""The API for presets and cursors.

A preset's serializers only describe it for the OpenAPI page. `definitions.py` checks its fields.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from apps.base.api.pagination import Pages
from apps.base.api.serializers import SettingsSerializer
from apps.base.errors import Invalid
from apps.delivery.api.replays import ReplayedSerializer, replayed
from apps.delivery.models import Line
from apps.presets import cursors, definitions, filters, selectors, services
from apps.presets.models import Preset
from apps.workspaces import access
from apps.workspaces.api.base import PersonViewSet
from apps.workspaces.models import DEFAULT_PROFILE, Profile

_PAGING = [
    OpenApiParameter("limit", int, description=f"From 1 to {Pages.max_page_size}."),
    OpenApiParameter("cursor", str, description="The page, as `next` gives it."),
]


class ProfileQuery(serializers.Serializer[Any]):
    profile = serializers.CharField(default=DEFAULT_PROFILE, help_text="The one that `enabled` speaks of.")


class PresetTargetSerializer(serializers.Serializer[Any]):
    bridge_id = serializers.CharField(help_text="The name of a team channel in Global.")
    canonical_route = serializers.CharField(
        max_length=definitions.LONGEST_ROUTE, help_text="Passed on as it is. For `email-list`, the address."
    )


class PresetFieldsSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=100, help_text="Letters, digits, spaces and `. : - _`.")
    events = serializers.ListField(
        child=serializers.CharField(max_length=200),
        min_length=1,
        max_length=definitions.MOST_PATTERNS,
        help_text="Exact names, or prefixes with a dot in them and one final `*`, as in `task.run_*`.",
    )
    filter = serializers.CharField(
        required=False,
        allow_blank=True,
        max_length=filters.LONGEST,
        help_text="As in `severity >= warning AND agent = coder`. An empty one always holds.",
    )
    targets = serializers.ListField(
        child=PresetTargetSerializer(),
        required=False,
        max_length=definitions.MOST_TARGETS,
        help_text="Tried one after another, in this order.",
    )


class PresetChangesSerializer(PresetFieldsSerializer):
    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        for field in fields.values():
            field.required = False
        return fields


class PresetSerializer(PresetFieldsSerializer):
    filter = serializers.CharField(allow_blank=True)
    targets = serializers.ListField(child=PresetTargetSerializer())
    profile = serializers.CharField()
    enabled = serializers.BooleanField(help_text="Whether it fires for events from `profile`.")
    built_in = serializers.BooleanField()
    default_version = serializers.IntegerField(allow_null=True, help_text="Of the default that it last took.")
    default_hash = serializers.CharField(allow_null=True)
    user_modified = serializers.BooleanField(help_text="It is built in and was edited.")
    default_update_available = serializers.BooleanField(help_text="This release has another default for it.")


class OnePresetSerializer(serializers.Serializer[Any]):
    preset = PresetSerializer()


class AllPresetsSerializer(serializers.Serializer[Any]):
    presets = PresetSerializer(many=True)
    total = serializers.IntegerField()


class EnablementSerializer(SettingsSerializer):
    profile = serializers.CharField(required=False, help_text="Without it, the query's profile.")
    enabled = serializers.BooleanField()


@extend_schema(tags=["presets"], parameters=[ProfileQuery], responses=OnePresetSerializer)
class PresetViewSet(PersonViewSet):
    """Installation-wide fan-out to Global's bridges. For operators."""

    queryset = Preset.objects.none()
    serializer_class = EnablementSerializer
    pagination_class = None

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        access.require_operator(self.person)

    @extend_schema(operation_id="notifications_presets_list", responses=AllPresetsSerializer)
    def every(self, request: Request) -> Response:
        """All presets, the built-in ones first."""
        presets = [
            selectors.describe(preset, self._profile) for preset in selectors.list_presets(self.person)
        ]
        return Response({"presets": presets, "total": len(presets)})

    def retrieve(self, request: Request, name: str) -> Response:
        return _answer(self._profile, selectors.get_preset(self.person, name))

    @extend_schema(request=PresetFieldsSerializer, responses={201: OnePresetSerializer})
    def create(self, request: Request) -> Response:
        """A new preset is on in every profile. A name that is taken is a 409."""
        profile = self._profile
        return _answer(profile, services.create_preset(self.person, self._given()), status.HTTP_201_CREATED)

    @extend_schema(request=PresetChangesSerializer)
    def update(self, request: Request, name: str) -> Response:
        """Change the fields that are given. A list is replaced as a whole."""
        profile = self._profile
        return _answer(profile, services.update_preset(self.person, name, self._given()))

    @extend_schema(responses={204: None})
    def destroy(self, request: Request, name: str) -> Response:
        """A built-in preset cannot be deleted (409)."""
        services.delete_preset(self.person, name)
        return Response(status=status.HTTP_204_NO_CONTENT)

    def switch(self, request: Request, name: str) -> Response:
        """Turn it on or off in one profile. The others stay as they are."""
        given = self.validated()
        profile = selectors.profile_named(given["profile"]) if "profile" in given else self._profile
        return _answer(profile, services.switch_preset(self.person, name, profile.name, given["enabled"]))

    @cached_property
    def _profile(self) -> Profile:
        return selectors.profile_named(self.request.query_params.get("profile"))

    def _given(self) -> Mapping[str, Any]:
        if not isinstance(self.request.data, Mapping):
            raise Invalid("Send the preset's fields as one JSON object.")
        return self.request.data


def _answer(profile: Profile, preset: Preset, status: int = 200) -> Response:
    return Response({"preset": selectors.describe(preset, profile)}, status)


class CursorFiltersSerializer(SettingsSerializer):
    preset = serializers.CharField(required=False, allow_blank=True, allow_null=True, trim_whitespace=False)
    subject_id = serializers.CharField(
        required=False, allow_blank=True, allow_null=True, trim_whitespace=False, help_text="The event's id."
    )
    advanced = serializers.BooleanField(required=False, allow_null=True)


class CursorSerializer(serializers.Serializer[Any]):
    scope = serializers.CharField(help_text="`global` for an event of Global, else `workspace`.")
    workspace_id = serializers.CharField(allow_null=True, help_text="The workspace's slug.")
    consumer_id = serializers.CharField(help_text="Opaque, and different for each cursor.")
    stream_name = serializers.CharField(help_text="The event's name.")
    subject_id = serializers.CharField(help_text="The event's exact id.")
    preset = serializers.CharField()
    bridge_id = serializers.CharField()
    canonical_route = serializers.CharField()
    advanced = serializers.BooleanField(help_text="It was delivered, or skipped by someone's choice.")
    last_error = serializers.CharField(allow_null=True, help_text="Null once it has advanced.")
    outcome = serializers.CharField(help_text="Of its line in the ledger.")
    reason = serializers.CharField(allow_null=True, help_text="Why it was skipped.")
    attempts = serializers.IntegerField()


class CursorPageSerializer(serializers.Serializer[Any]):
    cursors = CursorSerializer(many=True)
    next = serializers.URLField(allow_null=True)


@extend_schema(tags=["presets"])
class CursorViewSet(PersonViewSet):
    """How each target of each event stands, in every workspace. For operators."""

    queryset = Line.objects.none()
    serializer_class = CursorFiltersSerializer
    ordering = "-id"

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        access.require_operator(self.person)

    @extend_schema(
        operation_id="notifications_cursors_list",
        parameters=[CursorFiltersSerializer, *_PAGING],
        responses=CursorPageSerializer,
    )
    def page(self, request: Request) -> Response:
        """The cursors, newest first."""
        pages = Pages()
        lines = pages.paginate_queryset(cursors.list_cursors(self.person, **self._filters({})), request, self)
        described = [cursors.describe(line) for line in lines or ()]
        return Response({"cursors": described, "next": pages.get_next_link()})

    @extend_schema(parameters=[CursorFiltersSerializer], responses=ReplayedSerializer)
    def replay(self, request: Request) -> Response:
        """Try now the cursors that have not advanced. Filters go in the query or in the body."""
        if not isinstance(request.data, Mapping):
            raise Invalid("Send the filters as one JSON object, or no body.")
        filters = self._filters(request.data)
        count = cursors.replay_cursors(self.person, **filters)
        return replayed(count, cursors.plan_cursor_replay(self.person, **filters))

    def _filters(self, body: Mapping[str, Any]) -> dict[str, Any]:
        query, names = self.request.query_params, CursorFiltersSerializer().get_fields()
        given = CursorFiltersSerializer(
            data={**{name: query[name] for name in names if name in query}, **body}
        )
        given.is_valid(raise_exception=True)
        return dict(given.validated_data)
