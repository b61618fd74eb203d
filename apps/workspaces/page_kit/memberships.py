"""Which workspace a page is about, as the signed-in person's `Member` there.

A page's address names its workspace, and every form posts to an address that does too, so two tabs can show
two workspaces. The session remembers the last one visited only for addresses that name none.
"""

from apps.base.errors import NotFound
from apps.workspaces.models import Member
from apps.workspaces.page_kit.guards import PageRequest

_LAST_VISITED = "workspace"


def of(request: PageRequest) -> list[Member]:
    """The person's active memberships, by workspace name with Global last. They are read once a request."""
    if "memberships" not in vars(request):
        active = request.user.memberships.filter(active=True).select_related("workspace")
        ordered = sorted(active, key=lambda one: (one.workspace.is_global, one.workspace.name.casefold()))
        vars(request)["memberships"] = ordered
    return list(vars(request)["memberships"])


def find(request: PageRequest, slug: str | None = None) -> Member:
    """The membership in the workspace `slug`, or the `current` one if there is no slug."""
    member = _find(request, slug) if slug else current(request)
    if member is None:
        raise NotFound("You are not a member of this workspace. Ask one of its admins for an invitation.")
    return member


def enter(request: PageRequest, slug: str | None = None) -> Member:
    """Like `find`, and remember the workspace as the last one visited."""
    member = find(request, slug)
    if request.session.get(_LAST_VISITED) != member.workspace.slug:
        request.session[_LAST_VISITED] = member.workspace.slug
    return member


def current(request: PageRequest) -> Member | None:
    """The membership in the workspace that was last visited, or else the person's first."""
    return _find(request, request.session.get(_LAST_VISITED)) or next(iter(of(request)), None)


def _find(request: PageRequest, slug: str | None) -> Member | None:
    return next((member for member in of(request) if member.workspace.slug == slug), None)
