from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils import timezone

from apps.base.templatetags.parts import badge, moment
from apps.workspaces import invitations
from apps.workspaces.models import Invitation
from apps.workspaces.web.buttons import Button
from apps.workspaces.web.revealing import RevealingPage
from apps.workspaces.web.settings_page import Section, SettingsRequest


def show_link(page: RevealingPage, request: SettingsRequest, username: str, link: str) -> HttpResponse:
    template, title = "workspaces/invitation_link.html", f"Invitation for {username}"
    days = invitations.LIFETIME.days
    return page.reveal(request, template, title=title, username=username, days=days, link=link)


@admin.register(Invitation)
class InvitationsPage(RevealingPage):
    path, title, icon = "invitations", "Invitations", "mail-plus"
    section, position = Section.PEOPLE, 130
    intro = "Links that nobody has used yet. A new link ends the one before it."
    empty = "No invitation is waiting. Add someone under Members to make one."
    object_template = None
    list_display = ("invited", "purpose", "expires")
    search_fields = ("person__username",)
    ordering = ("-expires_at", "pk")

    def get_queryset(self, request: Any) -> QuerySet[Invitation]:
        return super().get_queryset(request).select_related("person")

    def invited(self, invitation: Invitation) -> str:
        return invitation.person.username

    @admin.display(description="The link lets them")
    def purpose(self, invitation: Invitation) -> str:
        return "Set their password" if invitation.sets_password else f"Join as {invitation.role}"

    def expires(self, invitation: Invitation) -> str:
        expired = invitation.expires_at <= timezone.now()
        return badge("Expired", "warn") if expired else moment(invitation.expires_at)

    @Button("New link", "refresh-cw", in_row=True)
    def renew(self, request: SettingsRequest, invitation: Invitation) -> HttpResponse:
        link = invitations.reissue_invitation(request.user, invitation)
        return show_link(self, request, invitation.person.username, link)

    @Button("Withdraw", "x", danger=True, in_row=True, confirm="Withdraw it? The link stops working.")
    def withdraw(self, request: SettingsRequest, invitation: Invitation) -> None:
        invitations.withdraw_invitation(request.user, invitation)
        stays = " They stay a member until you remove them." if invitation.sets_password else ""
        messages.success(request, f"Withdrew the invitation for {invitation.person.username}.{stays}")
