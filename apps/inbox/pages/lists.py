"""The three lists of items. Each is a view of what is unread, which gives it its snapshot, and some rows."""

from functools import cached_property
from typing import ClassVar
from urllib.parse import urlencode

from django.urls import reverse

from apps.inbox import selectors
from apps.inbox.attention import VISIBLE, Attention, View, attention
from apps.inbox.models import Item
from apps.inbox.pages import reading
from apps.inbox.pages.queries import InboxQuery
from apps.workspaces.models import Profile
from apps.workspaces.web import places
from apps.workspaces.web.guards import PageRequest


class ItemList:
    name: ClassVar[str]
    heading: ClassVar[str]
    # The heading and the text of the empty list.
    empty: ClassVar[tuple[str, str]]
    limit: ClassVar[int] = VISIBLE
    # Whether a row stays once it is marked as read.
    keeps_read: ClassVar[bool] = False
    narrowed = False
    view: View

    def __init__(self, request: PageRequest) -> None:
        self.request = request
        self.reader = reading.reader_of(request)
        # All that it takes to load the same list again, whatever another tab has done to the session.
        self.query: dict[str, str] = {}

    @cached_property
    def unread(self) -> Attention:
        return attention(self.view, self.limit)

    @property
    def items(self) -> list[Item]:
        return self.unread.items

    @property
    def left_out(self) -> int:
        return self.unread.total - len(self.items)

    @property
    def links(self) -> list[tuple[str, str]]:
        slug = self.query.get("workspace")
        return [("Open the inbox", reverse("inbox", query={"workspace": slug} if slug else None))]

    @property
    def names_workspaces(self) -> bool:
        return self.view.workspace is None and len(places.memberships(self.request)) > 1

    @property
    def urls(self) -> dict[str, str]:
        parts = ("rows", "changes", "acknowledge")
        # The question mark stays even without a query, since the page appends to it.
        query = f"?{urlencode(self.query)}"
        return {part: reverse(f"inbox-lists-{self.name}-{part}") + query for part in parts}


class Bell(ItemList):
    name, heading = "bell", "Notifications"
    empty = ("All caught up", "What is new in any of your workspaces will show here.")

    def __init__(self, request: PageRequest) -> None:
        super().__init__(request)
        self.view = View(self.reader, "bell")


class NeedsYou(ItemList):
    name, heading = "home", "Needs you"
    empty = (
        "Nothing needs you",
        "What is urgent or wants attention shows here. The rest waits in the inbox.",
    )
    limit = 50

    def __init__(self, request: PageRequest) -> None:
        super().__init__(request)
        slug, source = request.GET.get("workspace", ""), request.GET.get("profile", "")
        workspace = places.find(request, slug).workspace if slug else None
        profile = Profile.objects.get(name=reading.known_profile(source)) if source else None
        self.view = View(self.reader, "home", workspace, profile)
        self.query = {"workspace": slug, "profile": source}


class Inbox(ItemList):
    name, heading = "inbox", "Most recent"
    empty = ("Nothing here yet", "Events that are sent to you appear here. Preferences say which ones.")
    limit = 0
    keeps_read = True
    left_out = 0

    def __init__(self, request: PageRequest) -> None:
        super().__init__(request)
        self.workspace = places.find(request, request.GET.get("workspace")).workspace
        self.view = View(self.reader, "bell", self.workspace)
        self.form = InboxQuery.of(request)
        self.before = self.form.cleaned_data["before"]
        self.narrowed = bool(self.before) or self.form.filters != selectors.Filters()
        chosen = {name: request.GET[name] for name in self.form.fields if request.GET.get(name)}
        self.query = {"workspace": self.workspace.slug, **chosen}

    @cached_property
    def recent(self) -> selectors.Recent:
        # The snapshot comes first, so that it holds nothing that arrived after the rows were read.
        _ = self.unread
        return selectors.recent(self.reader, self.workspace, self.form.filters, self.before)

    @property
    def items(self) -> list[Item]:
        return self.recent.items

    @property
    def links(self) -> list[tuple[str, str]]:
        newest = {name: value for name, value in self.query.items() if name != "before"}
        links = [("Back to the newest", newest)] if self.before else []
        if self.recent.older:
            links.append(("Older", {**newest, "before": str(self.recent.older)}))
        return [(label, reverse("inbox", query=query)) for label, query in links]
