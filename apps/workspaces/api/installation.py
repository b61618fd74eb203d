"""The endpoints that belong to no one workspace: the caller, workspaces and profiles."""

from typing import Any

from django.db.models import QuerySet
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from apps.base.errors import Forbidden
from apps.workspaces import access, people, profiles, workspaces
from apps.workspaces.api.base import PersonViewSet, refuse_change
from apps.workspaces.api.serializers import MeSerializer, ProfileSerializer, WorkspaceSerializer
from apps.workspaces.authentication import SignInAuthentication
from apps.workspaces.models import Profile, Workspace


class MeViewSet(PersonViewSet):
    """The caller's own account."""

    serializer_class = MeSerializer

    def retrieve(self, request: Request) -> Response:
        person = self.person
        memberships = person.memberships.filter(active=True).select_related("workspace").order_by("pk")
        return self.show(
            {
                "username": person.username,
                "email": person.email,
                "time_zone": person.time_zone,
                "operator": access.is_operator(person),
                "workspaces": memberships,
            }
        )

    def partial_update(self, request: Request) -> Response:
        fields = self.validated(partial=True)
        by_browser = isinstance(request.successful_authenticator, SignInAuthentication)
        if by_browser and fields.get("email", self.person.email) != self.person.email:
            detail = "A sign-in alone cannot change the address. Use a key, or your account page."
            raise Forbidden(detail, attr="email")
        people.update_account(self.person, **fields)
        return self.retrieve(request)


class WorkspacesViewSet(ListModelMixin, RetrieveModelMixin, PersonViewSet):
    """The caller's workspaces. An operator creates one, an admin renames it and an owner deletes it."""

    queryset = Workspace.objects.none()
    serializer_class = WorkspaceSerializer
    lookup_field = "slug"

    def get_queryset(self) -> QuerySet[Workspace]:
        return access.workspaces_of(self.person)

    def get_object(self) -> Workspace:
        return access.membership(self.person, self.kwargs["slug"]).workspace

    def create(self, request: Request) -> Response:
        access.require_operator(self.person)
        return self.show(workspaces.create_workspace(self.person, **self.validated()), status=201)

    def partial_update(self, request: Request, **_: Any) -> Response:
        workspace, changes = self.get_object(), self.validated(partial=True)
        refuse_change(changes, "slug", workspace.slug, "Create another workspace instead.")
        return self.show(
            workspaces.rename_workspace(self.person, workspace, changes.get("name", workspace.name))
        )

    def destroy(self, request: Request, **_: Any) -> Response:
        workspaces.delete_workspace(self.person, self.get_object())
        return Response(status=204)


class ProfileViewSet(ListModelMixin, RetrieveModelMixin, PersonViewSet):
    """Installation-wide labels. Everyone reads them, and operators change them."""

    queryset = Profile.objects.all()
    serializer_class = ProfileSerializer
    lookup_field = "name"

    def create(self, request: Request) -> Response:
        return self.show(profiles.create_profile(self.person, **self.validated()), status=201)

    def partial_update(self, request: Request, **_: Any) -> Response:
        profile = self.get_object()
        name = self.validated(partial=True).get("name", profile.name)
        return self.show(profiles.rename_profile(self.person, profile, name))

    def destroy(self, request: Request, **_: Any) -> Response:
        profiles.delete_profile(self.person, self.get_object())
        return Response(status=204)
