"""The fields that several of these forms share."""

from django import forms
from django.http import HttpRequest, QueryDict


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def account_name() -> forms.CharField:
    attrs = {"autofocus": True, "autocomplete": "username", "autocapitalize": "none", "spellcheck": "false"}
    return forms.CharField(label="Username or email", max_length=254, widget=forms.TextInput(attrs))


def current_password(label: str) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "current-password"})
    return forms.CharField(label=label, strip=False, widget=widget)


def new_password(label: str = "New password") -> forms.CharField:
    return forms.CharField(
        label=label,
        strip=False,
        max_length=1024,
        help_text="At least 8 characters, and not a common one.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
