"""The base of every API view that acts as a person, in any app."""

from functools import cached_property
from typing import Any, cast

from drf_spectacular.authentication import SessionScheme
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter
from rest_framework.viewsets import GenericViewSet

from apps.base.errors import Forbidden, Invalid
from apps.workspaces import access
from apps.workspaces.authentication import SignInAuthentication
from apps.workspaces.models import Member, Person, Workspace

WORKSPACE_PATH = "api/workspaces/<slug:slug>/"


def router() -> SimpleRouter:
    return SimpleRouter(trailing_slash=False)


def refuse_change(changes: dict[str, Any], field: str, current: object, advice: str) -> None:
    """Remove a read-only field from `changes`. It may be sent back unchanged, but a new value is refused."""
    if changes.pop(field, current) != current:
        raise Invalid(f"The {field} cannot be changed. {advice}", attr=field)


class PersonViewSet(GenericViewSet[Any]):
    @property
    def person(self) -> Person:
        return cast(Person, self.request.user)

    def validated(self, *, partial: bool = False) -> dict[str, Any]:
        """The request's body, checked by the view's serializer."""
        serializer = self.get_serializer(data=self.request.data, partial=partial)
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)

    def require_key_to_set(self, address: str | None) -> None:
        """Refuse a new address from a browser's session.

        Whoever sets the address can reset the password, so a browser that was left open must not be enough.
        """
        by_browser = isinstance(self.request.successful_authenticator, SignInAuthentication)
        if by_browser and address not in (None, self.person.mail_address):
            detail = "A sign-in alone cannot change the address. Use a key, or your account page."
            raise Forbidden(detail, attr="email")

    def show(self, instance: object, status: int = 200) -> Response:
        return Response(self.get_serializer(instance).data, status=status)


class WorkspaceViewSet(PersonViewSet):
    """A stranger gets 404 and, unless `open_to_members` is set, a member below admin gets 403."""

    open_to_members = False

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        if not (self.member.is_admin or self.open_to_members):
            raise access.admins_only()

    @cached_property
    def member(self) -> Member:
        return access.membership(self.person, self.kwargs["slug"])

    @property
    def workspace(self) -> Workspace:
        return self.member.workspace


# These two describe the ways to authenticate on the OpenAPI page. Defining them registers them.
class KeyScheme(OpenApiAuthenticationExtension):
    target_class = "apps.workspaces.authentication.KeyAuthentication"
    name = ["bearer", "basic"]

    def get_security_requirement(self, auto_schema: Any) -> list[dict[str, list[Any]]]:
        return [{name: []} for name in self.name]

    def get_security_definition(self, auto_schema: Any) -> list[dict[str, str]]:
        return [
            {"type": "http", "scheme": "bearer", "description": "A personal key or a source key."},
            {"type": "http", "scheme": "basic", "description": "Any username, and a key as the password."},
        ]


class SignInScheme(SessionScheme):
    target_class = "apps.workspaces.authentication.SignInAuthentication"
