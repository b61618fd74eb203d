"""Settings: the one admin site. Each app registers its `SettingsPage`s in its `admin` module."""

from typing import Any

from django.contrib import admin
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import include, path, register_converter
from django.urls.converters import SlugConverter

from apps.workspaces import access
from apps.workspaces.page_kit import memberships
from apps.workspaces.page_kit.guards import PageRequest, signed_in
from apps.workspaces.page_kit.settings_page import SettingsPage


class WorkspaceConverter(SlugConverter):
    """A deleted workspace's slug, such as `deleted:7`, leads nowhere but can still be reversed.

    Its lines outlive it, and a worker that is ending one of them builds a link for the notice.
    """

    regex = f"{SlugConverter.regex}(?::[0-9]+)?"

    def to_python(self, value: str) -> str:
        if ":" in value:
            raise ValueError("The workspace has been deleted.")
        return value


register_converter(WorkspaceConverter, "workspace")


class SettingsSite(admin.AdminSite):
    def __init__(self, name: str = "admin") -> None:
        super().__init__(name)
        self._pages: list[SettingsPage] = []

    def register(self, model_or_iterable: Any, admin_class: Any = None, **options: Any) -> None:
        """Django allows a model one screen. Here it may have several, as channels have Channels and Bridges.

        Django's own screens, such as its groups, know no workspace and are left out.
        """
        if admin_class and issubclass(admin_class, SettingsPage):
            self._pages += [admin_class(model, self) for model in model_or_iterable]

    def check(self, app_configs: Any) -> list[Any]:
        return [problem for page in self._pages for problem in page.check()]

    def pages(self) -> list[SettingsPage]:
        return sorted(self._pages, key=lambda page: page.position)

    def get_urls(self) -> list[Any]:
        return [
            path("", signed_in(self.first_page), name="index"),
            path("<workspace:slug>/", signed_in(self.first_page), name="index"),
            path("<workspace:slug>/", include([url for page in self.pages() for url in page.get_urls()])),
        ]

    def first_page(self, request: PageRequest, slug: str | None = None) -> HttpResponse:
        member = memberships.enter(request, slug)
        if slug is None and not member.is_admin:
            member = next((other for other in memberships.of(request) if other.is_admin), member)
        if not member.is_admin:
            raise access.admins_only()
        return redirect(self.pages()[0].url_name, member.workspace.slug)
