"""What a list's address may say."""

from typing import Any

from django import forms
from django.http import HttpRequest

from apps.base.errors import Invalid
from apps.events.levels import Level, read_level
from apps.inbox.selectors import Filters


class InboxQuery(forms.Form):
    q = forms.CharField(
        label="Search",
        required=False,
        max_length=200,
        widget=forms.SearchInput({"placeholder": "Search", "aria-label": "Search"}),
    )
    unread = forms.NullBooleanField(
        required=False,
        widget=forms.Select(
            {"aria-label": "Read or unread", "data-submits": True},
            [("", "Read and unread"), ("true", "Unread"), ("false", "Read")],
        ),
    )
    level = forms.CharField(
        required=False,
        widget=forms.Select(
            {"aria-label": "Level", "data-submits": True},
            [("", "Any level"), *((word, word.capitalize()) for word in reversed(Level.labels))],
        ),
    )
    source = forms.CharField(
        required=False,
        max_length=512,
        strip=False,
        widget=forms.TextInput({"placeholder": "Any source", "aria-label": "Source"}),
    )
    before = forms.IntegerField(required=False, min_value=1, max_value=2**63 - 1)

    @classmethod
    def of(cls, request: HttpRequest) -> "InboxQuery":
        query = cls(request.GET)
        for name, errors in query.errors.items():
            raise Invalid(f"{query[name].label}: {errors[0]} Open the inbox again from the navigation.")
        return query

    def clean_level(self) -> Level | None:
        word = self.cleaned_data["level"]
        level = read_level(word)
        if word and level is None:
            raise forms.ValidationError("Use info, attention or urgent.")
        return level

    @property
    def filters(self) -> Filters:
        chosen: dict[str, Any] = {
            name: self.cleaned_data[name] for name in ("unread", "level", "source", "q")
        }
        return Filters(**chosen)
