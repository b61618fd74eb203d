from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from apps.workspaces.models import Person
from apps.workspaces.web.buttons import Button
from apps.workspaces.web.settings_page import SettingsPage, SettingsRequest


def delete_button(
    service: Callable[[Person, Any], object], confirm: str, when: Callable[[Any], bool] = lambda _: True
) -> Callable[..., HttpResponse]:
    """A settings page's Delete: it asks, calls `service`, and leads back to the list."""

    @Button("Delete", "trash-2", danger=True, confirm=confirm, when=when)
    def delete(page: SettingsPage, request: SettingsRequest, obj: Any) -> HttpResponse:
        service(request.user, obj)
        messages.success(request, f"Deleted {obj}.")
        return redirect(page.url(request))

    return delete
