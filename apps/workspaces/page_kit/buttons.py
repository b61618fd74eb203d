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
    """A decorator that makes a settings page's method the action of a button. It accepts only POST.

    The method takes the request and, unless `for_list` is set, the object. If it returns no response, the
    person is redirected to where they were. A `Refusal` is shown there as a message.
    """

    label: str
    icon: str
    confirm: str = ""
    danger: bool = False
    # The button acts on the whole list, and is shown above it.
    for_list: bool = False
    # The button is shown in the object's row as well as on its page.
    in_row: bool = False
    # Whether to show the button for an object. This is no permission check: the service makes that.
    when: Callable[[Any], bool] = lambda _: True

    do_not_call_in_templates = True

    def __call__(self, method: Method) -> Method:
        vars(method)["button"] = self
        return method


def delete_button(
    service: Callable[[Person, Any], object], confirm: str, when: Callable[[Any], bool] = lambda _: True
) -> Callable[..., HttpResponse]:
    """A Delete button, which asks for confirmation, calls `service` and redirects to the list."""

    @Button("Delete", "trash-2", danger=True, confirm=confirm, when=when)
    def delete(page: "SettingsPage", request: "SettingsRequest", obj: Any) -> HttpResponse:
        service(request.user, obj)
        messages.success(request, f"Deleted {obj}.")
        return redirect(page.url(request))

    return delete


def buttons_of(page_class: type) -> dict[str, Button]:
    """The page's buttons by the name of their method, with inherited ones last."""
    members = (item for base in page_class.__mro__ for item in vars(base).items())
    return {
        name: member.button for name, member in members if isinstance(getattr(member, "button", 0), Button)
    }
