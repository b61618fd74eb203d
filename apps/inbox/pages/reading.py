"""The choice of the profile that a person reads as. It is kept in the session, so that all tabs agree."""

from typing import Any

from django.http import HttpResponse
from django.views.decorators.http import require_POST

from apps.base.errors import Invalid
from apps.inbox.selectors import Reader
from apps.workspaces.models import DEFAULT_PROFILE, Profile
from apps.workspaces.page_kit.guards import PageRequest, safe_redirect, signed_in

_SESSION_KEY = "reading_as"


def reader_of(request: PageRequest) -> Reader:
    """The reader of this session. If the chosen profile has been deleted, they read as the default one."""
    name = request.session.get(_SESSION_KEY, DEFAULT_PROFILE)
    return Reader(
        request.user, None if name == DEFAULT_PROFILE else Profile.objects.filter(name=name).first()
    )


def choices(reader: Reader) -> dict[str, Any]:
    """The template context for the menus that choose a profile."""
    return {"profiles": _profiles(), "reading_as": reader.profile.name if reader.profile else DEFAULT_PROFILE}


def known_profile(name: str) -> str:
    if name not in _profiles():
        raise Invalid("There is no such profile. It may have been deleted; choose another on Home.")
    return name


@signed_in
@require_POST
def read_as(request: PageRequest) -> HttpResponse:
    request.session[_SESSION_KEY] = known_profile(request.POST.get("profile", ""))
    return safe_redirect(request.POST.get("next", ""))


def _profiles() -> list[str]:
    others = Profile.objects.exclude(name=DEFAULT_PROFILE).values_list("name", flat=True)
    return [DEFAULT_PROFILE, *sorted(others, key=str.casefold)]
