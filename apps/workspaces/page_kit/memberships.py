"""Which workspace a page is about.

Its address says so, and every form posts back to an address that does. The session only remembers the last
one, for an address that names none. So two tabs can stand in two workspaces.
"""

from apps.base.errors import NotFound
from apps.workspaces.models import Member
from apps.workspaces.page_kit.guards import PageRequest

_REMEMBERED = "workspace"


def of(request: PageRequest) -> list[Member]:
    """The person's places by name, with Global last."""
    if "memberships" not in vars(request):
        active = request.user.memberships.filter(active=True).select_related("workspace")
        ordered = sorted(active, key=lambda one: (one.workspace.is_global, one.workspace.name.casefold()))
        vars(request)["memberships"] = ordered
    return list(vars(request)["memberships"])


def find(request: PageRequest, slug: str | None = None) -> Member:
    """The person's place in the workspace `slug`, or else in the last one."""
    member = _find(request, slug) if slug else current(request)
    if member is None:
        raise NotFound("You are not a member of this workspace. Ask one of its admins for an invitation.")
    return member


def enter(request: PageRequest, slug: str | None = None) -> Member:
    """Stand in that workspace, and remember it."""
    member = find(request, slug)
    if request.session.get(_REMEMBERED) != member.workspace.slug:
        request.session[_REMEMBERED] = member.workspace.slug
    return member


def current(request: PageRequest) -> Member | None:
    return _find(request, request.session.get(_REMEMBERED)) or next(iter(of(request)), None)


def _find(request: PageRequest, slug: str | None) -> Member | None:
    return next((member for member in of(request) if member.workspace.slug == slug), None)
