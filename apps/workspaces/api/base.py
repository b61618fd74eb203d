"""What the views under `/api/workspaces/{slug}/` share."""

from functools import cached_property
from typing import Any, cast

from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.routers import SimpleRouter
from rest_framework.views import APIView
from rest_framework.viewsets import GenericViewSet

from apps.workspaces import access
from apps.workspaces.models import Member, Person, Workspace

WORKSPACE_PATH = "api/workspaces/<slug:slug>/"


def router() -> SimpleRouter:
    return SimpleRouter(trailing_slash=False)


class IsPerson(BasePermission):
    message = "A source key only publishes events. Use a personal key for this."

    def has_permission(self, request: Request, view: APIView) -> bool:
        return request.user.is_authenticated


class WorkspaceViewSet(GenericViewSet[Any]):
    """A stranger gets 404 and, unless `open_to_members` is set, a member below admin gets 403."""

    open_to_members = False

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        if not (self.member.is_admin or self.open_to_members):
            raise access.admins_only()

    @property
    def person(self) -> Person:
        return cast(Person, self.request.user)

    @cached_property
    def member(self) -> Member:
        return access.membership(self.person, self.kwargs["slug"])

    @property
    def workspace(self) -> Workspace:
        return self.member.workspace

    def validated(self, *, partial: bool = False) -> dict[str, Any]:
        """The request's body, checked by the view's serializer."""
        serializer = self.get_serializer(data=self.request.data, partial=partial)
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)
