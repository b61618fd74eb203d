"""The three lists of items. Each is a view of what is unread, which gives it its snapshot, and some rows."""

from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import urlencode

from django import forms
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from apps.base.errors import Invalid
from apps.events.levels import Level, read_level
from apps.inbox import attention, selectors
from apps.inbox.attention import VISIBLE, Attention, View
from apps.inbox.models import Item
from apps.inbox.pages import reading
from apps.inbox.selectors import Filters
from apps.inbox.snapshots import Snapshot
from apps.workspaces.models import Profile
from apps.workspaces.page_kit import memberships
from apps.workspaces.page_kit.guards import PageRequest, signed_in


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
        return attention.attention(self.view, self.limit)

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
        return self.view.workspace is None and len(memberships.of(self.request)) > 1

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
        workspace = memberships.find(request, slug).workspace if slug else None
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
        self.workspace = memberships.find(request, request.GET.get("workspace")).workspace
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


class InboxQuery(forms.Form):
    q = forms.CharField(
        label="Search",
        required=False,
        max_length=200,
        widget=forms.SearchInput({"placeholder": "Search", "aria-label": "Search"}),
    )
    unread = forms.NullBooleanField(
        required=False,
        widget=forms.Select(
            {"aria-label": "Read or unread", "data-submits": True},
            [("", "Read and unread"), ("true", "Unread"), ("false", "Read")],
        ),
    )
    level = forms.CharField(
        required=False,
        widget=forms.Select(
            {"aria-label": "Level", "data-submits": True},
            [("", "Any level"), *((word, word.capitalize()) for word in reversed(Level.labels))],
        ),
    )
    source = forms.CharField(
        required=False,
        max_length=512,
        strip=False,
        widget=forms.TextInput({"placeholder": "Any source", "aria-label": "Source"}),
    )
    before = forms.IntegerField(required=False, min_value=1, max_value=2**63 - 1)

    @classmethod
    def of(cls, request: HttpRequest) -> "InboxQuery":
        query = cls(request.GET)
        for name, errors in query.errors.items():
            raise Invalid(f"{query[name].label}: {errors[0]} Open the inbox again from the navigation.")
        return query

    def clean_level(self) -> Level | None:
        word = self.cleaned_data["level"]
        level = read_level(word)
        if word and level is None:
            raise forms.ValidationError("Use info, attention or urgent.")
        return level

    @property
    def filters(self) -> Filters:
        chosen: dict[str, Any] = {
            name: self.cleaned_data[name] for name in ("unread", "level", "source", "q")
        }
        return Filters(**chosen)


@signed_in
@require_safe
def home(request: PageRequest) -> HttpResponse:
    needs_you = NeedsYou(request)
    chosen = needs_you.view.workspace
    context = {
        "title": "Home",
        "list": needs_you,
        "member": memberships.enter(request, chosen.slug) if chosen else memberships.current(request),
        "memberships": memberships.of(request),
    }
    return render(request, "inbox/home.html", context | reading.choices(needs_you.reader))


@signed_in
@require_safe
def inbox(request: PageRequest) -> HttpResponse:
    if not memberships.of(request):
        return redirect("home")
    items = Inbox(request)
    memberships.enter(request, items.workspace.slug)
    context = {"title": "Inbox", "list": items, "filters": items.form, "workspace": items.workspace}
    return render(request, "inbox/inbox.html", context | reading.choices(items.reader))


def unread_total(request: PageRequest) -> int:
    return attention.attention(attention.View(reading.reader_of(request), "bell"), limit=0).total


@signed_in
@require_safe
def count(request: PageRequest) -> HttpResponse:
    return JsonResponse({"total": unread_total(request)})


@signed_in
@require_safe
def rows(request: PageRequest, kind: type[ItemList]) -> HttpResponse:
    return render(request, "inbox/list.html", {"list": kind(request)})


@signed_in
@require_safe
def changes(request: PageRequest, kind: type[ItemList]) -> HttpResponse:
    """Which of the `shown` rows are still unread, and how many rows have come since the `snapshot`."""
    current = kind(request)
    taken = Snapshot.read(request.GET.get("snapshot", ""), current.view.name)
    shown = [selectors.number(one) for one in request.GET.get("shown", "").split(",")[: selectors.RECENT]]
    unread = Item.objects.filter(
        selectors.is_for(current.reader), selectors.is_unread(current.reader), workspace__in=taken.workspaces
    )
    listed = Item.objects.filter(pk__in=[item.pk for item in current.items if not item.read])  # type: ignore[attr-defined]
    return JsonResponse(
        {
            "unread": [str(pk) for pk in unread.filter(pk__in=shown).values_list("pk", flat=True)],
            "arrived": listed.exclude(taken.horizon.covers("stamp")).count(),
            "total": current.unread.total,
        }
    )


@signed_in
@require_POST
def acknowledge(request: PageRequest, kind: type[ItemList]) -> HttpResponse:
    attention.acknowledge(kind(request).view, request.POST.get("snapshot", ""), request.GET.get("id"))
    return HttpResponse(status=204)
