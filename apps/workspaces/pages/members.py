from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import OuterRef, Q, QuerySet, Subquery, Value
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.html import format_html

from apps.base.templatetags.parts import badge
from apps.workspaces import access, invitations, members, passwords
from apps.workspaces.models import Member, Role
from apps.workspaces.pages.invitations import show_link
from apps.workspaces.web.buttons import Button
from apps.workspaces.web.listing import choice_filter
from apps.workspaces.web.revealing import RevealingPage
from apps.workspaces.web.settings_page import Section, SettingsForm, SettingsRequest


class MemberForm(SettingsForm):
    username = forms.CharField(max_length=254, help_text="A name such as ada, or their email address.")
    email = forms.CharField(
        label="Email address",
        required=False,
        widget=forms.EmailInput,
        help_text="Optional. From then on only they can change it.",
    )
    role = forms.ChoiceField(
        choices=Role.choices[::-1],
        initial=Role.MEMBER,
        widget=forms.RadioSelect,
        help_text="Members read their inbox. Admins also change settings. Owners also make other owners.",
    )
    teams = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)
    time_zone = forms.CharField(required=False, help_text="Such as Europe/Berlin. They can change it.")
    active = forms.BooleanField(
        required=False, help_text="Someone who is not active gets no notifications and cannot come in."
    )

    def values_of(self, obj: Member) -> dict[str, Any]:
        return super().values_of(obj) | {"teams": obj.team_names, "time_zone": obj.person.time_zone}

    def prepare(self) -> None:
        teams: Any = self.fields["teams"]
        teams.choices = list(self.request.workspace.teams.order_by("name").values_list("name", "name"))
        if not teams.choices:
            teams.help_text = "This workspace has none yet. Add them under Teams."
        if self.object is None:
            self.initial["time_zone"] = self.request.user.time_zone
            del self.fields["active"]
        else:
            del self.fields["username"], self.fields["email"]

    def save(self) -> Member | invitations.Invited:
        values = dict(self.cleaned_data)
        if not values["time_zone"]:
            del values["time_zone"]
        if self.object is None:
            return invitations.invite(self.request.user, self.request.workspace, **values)
        return members.update_member(self.request.user, self.object, **values)


def _has_yet_to_arrive(member: Member) -> bool:
    return member.person.address_unproven and not member.person.has_usable_password()


@admin.register(Member)
class MembersPage(RevealingPage):
    path, title, icon = "members", "Members", "user-round"
    section, position = Section.PEOPLE, 110
    intro = "Who is in this workspace, and what each may do."
    add_label = "Add a member"
    form_class, object_template = MemberForm, "workspaces/member.html"
    list_display = ("member", "email", "role_name", "in_teams", "state")
    list_filter = (
        choice_filter("role", lambda _: Role.choices),
        choice_filter(
            "team", lambda at: at.workspace.teams.order_by("name").values_list("pk", "name"), "teams"
        ),
        choice_filter("state", lambda _: [(True, "Active"), (False, "Not active")], "active"),
    )
    search_fields = ("person__username", "person__email")
    ordering = ("person__username",)

    def get_queryset(self, request: Any) -> QuerySet[Member]:
        link = request.workspace.invitations.filter(person=OuterRef("person")).values("expires_at")
        # A temporary password for oneself would only end one's own sign-in.
        resettable = ~Q(person=request.user) if access.is_operator(request.user) else Value(False)
        found = super().get_queryset(request).select_related("person").prefetch_related("teams")
        return found.annotate(link_expires_at=Subquery(link), resettable=resettable)

    def member(self, member: Member) -> str:
        return member.person.username

    def email(self, member: Member) -> str:
        if address := member.person.unconfirmed_email:
            return format_html("{} {}", address, badge("Not confirmed", "warn"))
        return member.person.email

    @admin.display(description="Role")
    def role_name(self, member: Member) -> str:
        return member.get_role_display()

    @admin.display(description="Teams")
    def in_teams(self, member: Member) -> str:
        return ", ".join(member.team_names)

    def state(self, member: Any) -> str:
        if not member.active:
            return badge("Not active")
        if not _has_yet_to_arrive(member):
            return badge("Active", "good")
        if member.link_expires_at and member.link_expires_at > timezone.now():
            return badge("Invited", "note")
        return badge("Needs a new link", "warn")

    def object_context(self, request: SettingsRequest, obj: Any) -> dict[str, Any]:
        if obj is None:
            return {
                "intro": "You get a link to pass on. They set a password by it, or join with their account."
            }
        return {"state": self.state(obj), "email": self.email(obj)}

    def saved(self, request: SettingsRequest, form: Any, obj: Any) -> HttpResponse:
        if form.object is None:
            return show_link(self, request, obj.username, obj.invitation_url)
        response = super().saved(request, form, obj)
        stepped_down = obj == request.member and not (obj.is_admin and obj.active)
        return redirect("home") if stepped_down else response

    @Button("New link", "refresh-cw", when=_has_yet_to_arrive)
    def renew(self, request: SettingsRequest, member: Member) -> HttpResponse:
        return show_link(self, request, str(member), invitations.renew_invitation(request.user, member))

    @Button(
        "Temporary password",
        "key-round",
        confirm="Replace their password? This signs them out everywhere.",
        when=lambda member: member.resettable,
    )
    def password(self, request: SettingsRequest, member: Member) -> HttpResponse:
        password = passwords.issue_temporary_password(request.user, member.person)
        title = f"Temporary password for {member}"
        return self.reveal(request, "workspaces/issued_password.html", title=title, password=password)

    @Button("Remove", "user-round-x", danger=True, confirm="Remove this member from the workspace?")
    def remove(self, request: SettingsRequest, member: Member) -> HttpResponse:
        members.remove_member(request.user, member)
        messages.success(request, f"Removed {member}.")
        return redirect("home" if member.person == request.user else self.url(request))
