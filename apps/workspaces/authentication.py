import hashlib

from django.contrib.auth.models import AnonymousUser
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from apps.workspaces.models import Key, Person


class KeyAuthentication(BaseAuthentication):
    """`request.auth` is the key. `request.user` is its person, or anonymous for a source key."""

    def authenticate(self, request: Request) -> tuple[Person | AnonymousUser, Key] | None:
        token = request.META.get("HTTP_AUTHORIZATION", "").removeprefix("Bearer ")
        key = (
            Key.objects.select_related("person", "workspace")
            .filter(digest=hashlib.sha256(token.encode()).hexdigest())
            .first()
        )
        return (key.person or AnonymousUser(), key) if key else None

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"
