from django.urls import path

from apps.workspaces.accounts import entrance, first_owner, joining, own, recovery

urlpatterns = [
    path("login", entrance.sign_in),
    path("logout", entrance.sign_out),
    path("setup/<token>", first_owner.set_up),
    path("invitations/<token>", joining.join),
    path("reset", recovery.ask),
    path("reset/<token>", recovery.reset),
    path("account", own.account),
    path("account/new-password", recovery.replace_temporary),
    path("account/keys/<int:key_id>/revoke", own.revoke_key),
]
