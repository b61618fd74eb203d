"""The URLs of the inbox app."""

from django.urls import include, path

from apps.inbox.api import AttentionViewSet, InboxViewSet
from apps.inbox.pages import item, lists, reading, web_app
from apps.inbox.pages.lists import Bell, Inbox, NeedsYou
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("inbox", InboxViewSet, basename="api-inbox")

_LIST_ACTIONS = {"rows": lists.rows, "changes": lists.changes, "acknowledge": lists.acknowledge}

urlpatterns = [
    path(WORKSPACE_PATH, include(api.urls)),
    path("api/notifications/attention", AttentionViewSet.as_view({"get": "bell"}), name="api-attention"),
    path(
        "api/notifications/attention/acknowledge",
        AttentionViewSet.as_view({"post": "acknowledge"}),
        name="api-attention-acknowledge",
    ),
    path("api/overview", AttentionViewSet.as_view({"get": "overview"}), name="api-overview"),
    path("", lists.home, name="home"),
    path("sw.js", web_app.service_worker, name="service-worker"),
    path("manifest.webmanifest", web_app.manifest, name="manifest"),
    path("inbox", lists.inbox, name="inbox"),
    path("inbox/count", lists.count, name="inbox-count"),
    path("inbox/read-as", reading.read_as, name="inbox-read-as"),
    *(
        path(
            f"inbox/lists/{list_class.name}/{action}",
            view,
            {"list_class": list_class},
            name=f"inbox-lists-{list_class.name}-{action}",
        )
        for list_class in (Bell, NeedsYou, Inbox)
        for action, view in _LIST_ACTIONS.items()
    ),
    path("inbox/<item_id>", item.item, name="inbox-item"),
    path("inbox/<item_id>/read", item.mark, {"read": True}, name="inbox-read"),
    path("inbox/<item_id>/unread", item.mark, {"read": False}, name="inbox-unread"),
]
