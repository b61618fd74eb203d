from typing import Any

from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from apps.workspaces import access
from apps.workspaces.models import Key


class IsPerson(BasePermission):
    message = "A source key only publishes events. Use a personal key for this."

    def has_permission(self, request: Request, view: Any) -> bool:
        home = request.auth.workspace if isinstance(request.auth, Key) else None
        if home and view.kwargs.get("slug", home.slug) != home.slug:
            raise access.no_such_workspace()
        return request.user.is_authenticated
