"""The addresses of the rules app, apart from its settings pages."""

from django.urls import include, path
from django.views.generic import RedirectView

from apps.rules.api import RuleViewSet
from apps.rules.pages import links
from apps.workspaces.api.base import WORKSPACE_PATH, router

api = router()
api.register("rules", RuleViewSet, basename="api-rules")

urlpatterns = [
    path(WORKSPACE_PATH, include(api.urls)),
    path("acknowledge/<str:token>", links.acknowledge, name="acknowledge"),
    # Stored items and emails link here for what the cap kept from their reader.
    path("held-back", RedirectView.as_view(pattern_name="why", query_string=True), name="held-back"),
    path(
        "unsubscribe/from/<str:token>",
        links.unsubscribe,
        {"follow": links.follow_link},
        name="unsubscribe-from",
    ),
    path("preferences/resubscribe", links.resubscribe, name="preferences-resubscribe"),
    # No new email has these two, but those in people's mailboxes must go on working.
    path(
        "unsubscribe/address/<str:token>",
        links.unsubscribe,
        {"follow": links.follow_link_to_address},
        name="unsubscribe-address",
    ),
    path(
        "unsubscribe/<str:token>",
        links.unsubscribe,
        {"follow": links.follow_link_to_types},
        name="unsubscribe",
    ),
]
