"""The page behind the link that a new installation prints."""

from contextlib import suppress

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.text import slugify

from apps.base.errors import Invalid
from apps.base.forms import showing_refusals
from apps.workspaces import keys, people, setup
from apps.workspaces.accounts import fields, shown_once
from apps.workspaces.accounts.links import admit, secret_address, to_home
from apps.workspaces.models import GLOBAL, Person, Workspace


class FirstOwnerForm(forms.Form):
    email = forms.EmailField(
        label="Your email", widget=forms.EmailInput({"autofocus": True, "autocomplete": "username"})
    )
    password = fields.new_password("Password")
    name = forms.CharField(
        label="Workspace",
        max_length=200,
        help_text="The name of your team or company. You can add more later.",
    )
    time_zone = forms.CharField(required=False, widget=forms.HiddenInput)

    def save(self, token: str) -> tuple[Person, Workspace]:
        typed = self.cleaned_data
        slug = slugify(typed["name"])[:64].strip("-_") or "main"
        if slug == GLOBAL:
            raise Invalid("Global is built in. Choose another name.", attr="name")
        person, workspace = setup.create_first_owner(
            token, typed["email"], typed["password"], slug, typed["name"]
        )
        # The browser named the zone, so one that is unknown here is nothing that the person could correct.
        with suppress(Invalid):
            people.update_account(person, time_zone=typed["time_zone"])
        return person, workspace


@secret_address
def set_up(request: HttpRequest, token: str) -> HttpResponse:
    setup.check_setup_link(token)
    form = FirstOwnerForm(fields.posted(request))
    if form.is_valid():
        with showing_refusals(form):
            person, workspace = form.save(token)
            admit(request, person)
            offer_first_key(request, person, workspace)
            return to_home(workspace)
    return render(request, "accounts/set_up.html", {"title": "Welcome to notifyhub", "form": form})


def offer_first_key(request: HttpRequest, person: Person, workspace: Workspace) -> None:
    """Make the source key that Home's next view shows in its `curl` line."""
    _, token = keys.create_source_key(person, workspace, "First steps", "my-app")
    shown_once.keep(request, f"first key of {workspace.pk}", token)


def take_first_key(request: HttpRequest, workspace: Workspace) -> str | None:
    return shown_once.take(request, f"first key of {workspace.pk}")
