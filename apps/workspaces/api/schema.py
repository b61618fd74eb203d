"""How the OpenAPI page describes the ways to authenticate."""

from typing import Any

from drf_spectacular.authentication import SessionScheme
from drf_spectacular.extensions import OpenApiAuthenticationExtension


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
