from django.urls import include, path

from apps.inbox.pages import home, inbox, installing, item, parts, reading
from apps.inbox.pages.lists import Bell, Inbox, NeedsYou

of_a_list = [
    path("rows", parts.rows),
    path("changes", parts.changes),
    path("acknowledge", parts.acknowledge),
]

urlpatterns = [
    path("", home.home),
    path("sw.js", installing.service_worker),
    path("manifest.webmanifest", installing.manifest),
    path("inbox", inbox.inbox),
    path("inbox/count", parts.count),
    path("inbox/read-as", reading.read_as),
    *(
        path(f"inbox/lists/{kind.name}/", include(of_a_list), {"kind": kind})
        for kind in (Bell, NeedsYou, Inbox)
    ),
    path("inbox/<item_id>", item.item),
    path("inbox/<item_id>/read", item.mark, {"read": True}),
    path("inbox/<item_id>/unread", item.mark, {"read": False}),
]
