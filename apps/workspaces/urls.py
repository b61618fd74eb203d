"""The addresses of the workspaces app, apart from its settings pages."""

from django.urls import include, path

from apps.workspaces.accounts import entrance, first_owner, joining, own, pending_address, recovery
from apps.workspaces.api import installation, views
from apps.workspaces.api.base import WORKSPACE_PATH, router

everywhere = router()
everywhere.register("workspaces", installation.WorkspacesViewSet, basename="api-workspaces")
everywhere.register("profiles", installation.ProfileViewSet, basename="api-profiles")
everywhere.register("pending-addresses", installation.PendingAddressViewSet, basename="api-pending-addresses")

within = router()
within.register("members", views.MemberViewSet, basename="api-members")
within.register("keys", views.KeyViewSet, basename="api-keys")
within.register("audit", views.AuditViewSet, basename="api-audit")

urlpatterns = [
    path(
        "api/me",
        installation.MeViewSet.as_view({"get": "retrieve", "patch": "partial_update"}),
        name="api-me",
    ),
    path("api/", include(everywhere.urls)),
    path(WORKSPACE_PATH, include(within.urls)),
    path("login", entrance.sign_in, name="login"),
    path("logout", entrance.sign_out, name="logout"),
    path("setup/<token>", first_owner.set_up, name="setup"),
    path("invitations/<token>", joining.join, name="invitations"),
    path("reset", recovery.ask, name="reset"),
    path("reset/<token>", recovery.reset, name="reset-link"),
    path("account", own.account, name="account"),
    path("account/address/resend", pending_address.resend, name="account-address-resend"),
    path("account/address/withdraw", pending_address.withdraw, name="account-address-withdraw"),
    path("confirm/<token>", pending_address.confirm, name="confirm"),
    path("account/new-password", recovery.replace_temporary, name="account-new-password"),
    path("account/keys/<int:key_id>/revoke", own.revoke_key, name="account-keys-revoke"),
]
