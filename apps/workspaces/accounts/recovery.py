"""Getting back in: by a link in an email, or with a temporary password."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from apps.base.forms import showing_refusals
from apps.workspaces import passwords, resets
from apps.workspaces.accounts import fields
from apps.workspaces.accounts.links import admit, secret_address
from apps.workspaces.models import Person
from apps.workspaces.web.guards import public


class AskForm(forms.Form):
    username = fields.account_name()


class ResetForm(forms.Form):
    password = fields.new_password()


class ChangePasswordForm(forms.Form):
    current = fields.current_password("Current password")
    password = fields.new_password()

    def save(self, request: HttpRequest, person: Person) -> None:
        passwords.change_password(person, **self.cleaned_data)
        passwords.sign_ins_ended.send(Person, person=person, spared=request.session.session_key)
        update_session_auth_hash(request, person)
        messages.success(request, "Your password is changed, and every other browser is signed out.")


@public
def ask(request: HttpRequest) -> HttpResponse:
    form = AskForm(fields.posted(request)) if settings.EMAIL else None
    if form is not None and form.is_valid():
        resets.request_reset(form.cleaned_data["username"])
        messages.success(
            request, "If that account exists and has an address, a link is on its way. It works for an hour."
        )
        return redirect("reset")
    return render(request, "accounts/ask_reset.html", {"title": "Reset your password", "form": form})


@secret_address
def reset(request: HttpRequest, token: str) -> HttpResponse:
    person = resets.find_reset(token)
    form = ResetForm(fields.posted(request))
    if form.is_valid():
        with showing_refusals(form):
            admit(request, resets.reset_password(token, form.cleaned_data["password"]))
            messages.success(request, "Your password is changed. Any personal keys you had are revoked.")
            return redirect("home")
    context = {"title": "Choose a new password", "form": form, "person": person}
    return render(request, "accounts/reset.html", context)


@public
def replace_temporary(request: HttpRequest) -> HttpResponse:
    """Not behind `signed_in`, which sends people here."""
    if not isinstance(request.user, Person):
        return redirect_to_login(request.path)
    if not request.user.must_change_password:
        return redirect("account")
    form = ChangePasswordForm(fields.posted(request))
    form.fields["current"].label = "Temporary password"
    if form.is_valid():
        with showing_refusals(form):
            form.save(request, request.user)
            return redirect("home")
    return render(request, "accounts/new_password.html", {"title": "Choose your own password", "form": form})
