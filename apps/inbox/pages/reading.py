"""The profile that a person reads as. The session holds it, so that every list and tab agrees."""

from typing import Any

from django.http import HttpResponse
from django.views.decorators.http import require_POST

from apps.base.errors import Invalid
from apps.inbox.selectors import Reader
from apps.workspaces.models import DEFAULT_PROFILE, Profile
from apps.workspaces.page_kit.guards import PageRequest, safe_redirect, signed_in

_REMEMBERED = "reading_as"


def reader_of(request: PageRequest) -> Reader:
    """A profile that has been deleted since it was chosen gives way to the default."""
    name = request.session.get(_REMEMBERED, DEFAULT_PROFILE)
    return Reader(
        request.user, None if name == DEFAULT_PROFILE else Profile.objects.filter(name=name).first()
    )


def choices(reader: Reader) -> dict[str, Any]:
    """What the profile choosers show."""
    return {"profiles": _profiles(), "reading_as": reader.profile.name if reader.profile else DEFAULT_PROFILE}


def known_profile(name: str) -> str:
    if name not in _profiles():
        raise Invalid("There is no such profile. It may have been deleted; choose another on Home.")
    return name


@signed_in
@require_POST
def read_as(request: PageRequest) -> HttpResponse:
    request.session[_REMEMBERED] = known_profile(request.POST.get("profile", ""))
    return safe_redirect(request.POST.get("next", ""))


def _profiles() -> list[str]:
    others = Profile.objects.exclude(name=DEFAULT_PROFILE).values_list("name", flat=True)
    return [DEFAULT_PROFILE, *sorted(others, key=str.casefold)]
