"""The page behind an invitation."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from apps.base.forms import showing_refusals
from apps.workspaces import invitations
from apps.workspaces.accounts import fields
from apps.workspaces.accounts.links import admit, secret_address, to_home
from apps.workspaces.models import Invitation, Member, Person


class FirstPasswordForm(forms.Form):
    password = fields.new_password("Choose a password")


@secret_address
def join(request: HttpRequest, token: str) -> HttpResponse:
    invitation = invitations.find_invitation(token)
    return (_as_new_person if invitation.sets_password else _as_account)(request, invitation, token)


def _as_new_person(request: HttpRequest, invitation: Invitation, token: str) -> HttpResponse:
    form = FirstPasswordForm(fields.posted(request))
    if form.is_valid():
        with showing_refusals(form):
            person = invitations.accept_with_password(token, form.cleaned_data["password"])
            admit(request, person)
            return _welcome(request, invitation.workspace.members.filter(person=person).first())
    return _page(request, invitation, form)


def _as_account(request: HttpRequest, invitation: Invitation, token: str) -> HttpResponse:
    if isinstance(request.user, Person):
        if request.user.must_change_password:
            messages.info(request, "Choose your password first. Then open the invitation again.")
            return redirect("account-new-password")
        if request.method == "POST":
            return _welcome(request, invitations.accept_as(request.user, token))
    return _page(request, invitation)


def _welcome(request: HttpRequest, member: Member | None) -> HttpResponse:
    if member is None or not member.active:
        messages.info(request, "You will see the workspace once one of its admins makes you active.")
        return redirect("account")
    messages.success(request, f"Welcome to {member.workspace}.")
    return to_home(member.workspace)


def _page(request: HttpRequest, invitation: Invitation, form: forms.Form | None = None) -> HttpResponse:
    context = {"title": f"Join {invitation.workspace}", "invited": invitation.person, "form": form}
    return render(request, "accounts/join.html", context)
