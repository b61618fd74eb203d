"""The buttons of a settings page, each of which calls one of the page's methods."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from apps.workspaces.models import Person

if TYPE_CHECKING:
    from apps.workspaces.page_kit.settings_page import SettingsPage, SettingsRequest

Method = TypeVar("Method", bound=Callable[..., Any])


@dataclass(frozen=True, slots=True)
class Button:
    """Marks a settings page's method as what a button does. It is reached by POST alone.

    The method takes the request and, unless `for_list`, the object. It may return a response; otherwise the
    person is led back to where they were. A refusal is shown there as a message.
    """

    label: str
    icon: str
    confirm: str = ""
    danger: bool = False
    # Acts on the whole list, and stands above it.
    for_list: bool = False
    # Stands in the object's row as well as on its page.
    in_row: bool = False
    when: Callable[[Any], bool] = lambda _: True

    do_not_call_in_templates = True

    def __call__(self, method: Method) -> Method:
        vars(method)["button"] = self
        return method


def delete_button(
    service: Callable[[Person, Any], object], confirm: str, when: Callable[[Any], bool] = lambda _: True
) -> Callable[..., HttpResponse]:
    """A settings page's Delete: it asks, calls `service`, and leads back to the list."""

    @Button("Delete", "trash-2", danger=True, confirm=confirm, when=when)
    def delete(page: "SettingsPage", request: "SettingsRequest", obj: Any) -> HttpResponse:
        service(request.user, obj)
        messages.success(request, f"Deleted {obj}.")
        return redirect(page.url(request))

    return delete


def buttons_of(page_class: type) -> dict[str, Button]:
    """By the name of their method, a class's own first."""
    members = (item for base in page_class.__mro__ for item in vars(base).items())
    return {
        name: member.button for name, member in members if isinstance(getattr(member, "button", 0), Button)
    }
