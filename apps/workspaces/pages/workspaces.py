from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpResponse
from django.shortcuts import redirect

from apps.base.errors import Invalid
from apps.base.forms import showing_refusals
from apps.base.templatetags.parts import badge, moment
from apps.workspaces import access, workspaces
from apps.workspaces.models import ADMIN_ROLES, GLOBAL, Role, Workspace
from apps.workspaces.web.guards import View
from apps.workspaces.web.settings_page import (
    Section,
    SettingsForm,
    SettingsPage,
    SettingsRequest,
)


class WorkspaceForm(SettingsForm):
    name = forms.CharField(max_length=200, help_text="Such as North depot.")
    slug = forms.CharField(max_length=64, help_text="Its name in addresses, such as north. It never changes.")

    def prepare(self) -> None:
        self.fields["slug"].disabled = self.object is not None

    def save(self) -> Workspace:
        if self.object is None:
            return workspaces.create_workspace(self.request.user, **self.cleaned_data)
        return workspaces.rename_workspace(self.request.user, self.object, self.cleaned_data["name"])


class DeletionForm(SettingsForm):
    confirmation = forms.CharField(widget=forms.TextInput({"autocomplete": "off"}))

    def prepare(self) -> None:
        self.fields["confirmation"].label = f"Type {self.object.slug} to confirm"

    def save(self) -> None:
        if self.cleaned_data["confirmation"].lower() != self.object.slug:
            raise Invalid(f"Type {self.object.slug} if this is the one to delete.", attr="confirmation")
        workspaces.delete_workspace(self.request.user, self.object)


@admin.register(Workspace)
class WorkspacesPage(SettingsPage):
    path, title, icon = "workspaces", "Workspaces", "building-2"
    section, position, workspace_field = Section.INSTALLATION, 200, None
    intro = "Each has its own members, events and settings. You see inside only those that you belong to."
    add_label = "Create a workspace"
    form_class, object_template = WorkspaceForm, "workspaces/workspace.html"
    list_display = ("name", "slug", "you_are", "created")
    search_fields = ("name", "slug")
    ordering = ("name", "pk")

    def get_queryset(self, request: Any) -> QuerySet[Workspace]:
        place = request.user.memberships.filter(workspace=OuterRef("pk"), active=True)
        return workspaces.existing().annotate(own_role=Subquery(place.values("role")))

    def you_are(self, workspace: Any) -> str:
        return badge(Role(workspace.own_role).label, "note") if workspace.own_role else badge("Not a member")

    def created(self, workspace: Workspace) -> str:
        return moment(workspace.created_at)

    def object_context(self, request: SettingsRequest, obj: Any) -> dict[str, Any]:
        if obj is None:
            return {"intro": "You become its owner, and can then add its members."}
        return {
            "closed": obj.own_role not in ADMIN_ROLES,
            "deletable": obj.own_role == Role.OWNER and not obj.is_global,
        }

    def saved(self, request: SettingsRequest, form: Any, obj: Any) -> HttpResponse:
        if form.object is not None:
            return super().saved(request, form, obj)
        messages.success(request, f"Created {obj}. Add its members next.")
        return redirect("admin:members", obj.slug)

    def more_views(self) -> dict[str, View]:
        return {"/<object_id>/delete": self.deletion_view}

    def deletion_view(self, request: SettingsRequest, object_id: str) -> HttpResponse:
        workspace = self.find(request, object_id)
        access.require_owner(request.user, workspace, "delete it")
        form = DeletionForm(request, workspace)
        if form.is_valid():
            with showing_refusals(form):
                form.save()
                messages.success(request, f"Deleted {workspace}.")
                return redirect("admin:workspaces", GLOBAL)
        context = {"title": f"Delete {workspace}?", "object": workspace, "form": form}
        return self.show(request, "workspaces/workspace_deletion.html", **context)
