from django.urls import path

from apps.workspaces.accounts import entrance

urlpatterns = [
    path("login", entrance.sign_in),
    path("logout", entrance.sign_out),
]
