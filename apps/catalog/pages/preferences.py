"""The Preferences page, where a member sets their own channels and quiet hours."""

from collections import defaultdict
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse

from apps.base.forms import EditForm, showing_refusals
from apps.catalog.entries import audiences_by_type
from apps.catalog.matrix import matrix
from apps.catalog.pages.matrix import contents_by_type
from apps.catalog.policy import on_by_default
from apps.catalog.preferences import Hours, preferences_of, quiet_hours_of, set_preferences, set_quiet_hours
from apps.delivery.kinds import kind_named
from apps.delivery.models import Channel
from apps.delivery.pages import devices, phones
from apps.events.models import Audience
from apps.events.planning import EMAIL, IN_APP, PERSONAL_CHANNELS
from apps.workspaces.models import Member
from apps.workspaces.page_kit import memberships
from apps.workspaces.page_kit.guards import PageRequest, signed_in

_GIVE_A_TIME = "Give a time, such as 22:00."

_CHOICES = {"": None, "on": True, "off": False}
_WORDS = {choice: word for word, choice in _CHOICES.items()}


@signed_in
def preferences(request: PageRequest) -> HttpResponse:
    member = memberships.enter(request, request.GET.get("workspace"))
    address = reverse("preferences", query={"workspace": member.workspace.slug})
    posted = request.POST if request.method == "POST" else None
    # The page has a single HTML form around both of these, so any of its buttons saves both.
    form, quiet_form = PreferencesForm(member, posted), QuietHoursForm(member, posted)
    if all([form.is_valid(), quiet_form.is_valid()]):
        with showing_refusals(quiet_form):
            quiet_form.save()
            form.save()
            messages.success(request, "Saved your preferences.")
            return redirect(address)
    personal = member.workspace.channels.filter(kind__in=PERSONAL_CHANNELS).order_by("pk")
    context = {
        "title": "Preferences",
        "intro": f"How you hear of what happens in {member.workspace}.",
        "address": address,
        "form": form,
        "quiet_form": quiet_form,
        "headers": [kind_named(kind).label for kind in PERSONAL_CHANNELS],
        "obstacles": [obstacle for channel in personal if (obstacle := _obstacle(member, channel))],
    }
    cards = phones.card(request.user) | devices.card(request.user)
    return render(request, "catalog/preferences.html", context | cards)


class PreferencesForm(forms.Form):
    """A grid of types by personal channels, with a choice of on, off or default in each cell.

    Each field also posts the value that it was shown with, and is saved only if the two differ. Saving a tab
    that has been open for a while therefore does not undo an unsubscribe made since.
    """

    def __init__(self, member: Member, data: QueryDict | None) -> None:
        super().__init__(data)
        self.member, self.audiences = member, audiences_by_type(member.workspace)
        for type_, by_channel in preferences_of(member).items():
            for channel, choice in by_channel.items():
                self.fields[f"{type_}:{channel}"] = self._field(type_, channel, choice)

    def save(self) -> None:
        choices: dict[str, dict[str, bool | None]] = defaultdict(dict)
        for name in self.changed_data:
            type_, _, channel = name.partition(":")
            choices[type_][channel] = _CHOICES[self.cleaned_data[name]]
        set_preferences(self.member, choices)

    def rows(self) -> list[dict[str, Any]]:
        workspace = self.member.workspace
        holds = contents_by_type(workspace)
        off = {(cell.type, cell.channel.kind) for cell in matrix(workspace) if not cell.enabled}
        return [
            {
                "type": type_,
                "holds": holds[type_],
                "for_admins": audiences == {Audience.ADMINS} and not self.member.is_admin,
                "cells": [
                    (
                        kind_named(kind).label,
                        self[f"{type_}:{kind}"],
                        _note(kind, audiences, (type_, kind) in off),
                    )
                    for kind in PERSONAL_CHANNELS
                ],
            }
            for type_, audiences in self.audiences.items()
        ]

    def _field(self, type_: str, channel: str, choice: bool | None) -> forms.Field:
        defaults = {on_by_default(channel, type_, audience) for audience in self.audiences[type_]}
        default = "on for some" if len(defaults) > 1 else _WORDS[defaults.pop()]
        return forms.ChoiceField(
            choices=[("", f"Default ({default})"), ("on", "On"), ("off", "Off")],
            initial=_WORDS[choice],
            required=False,
            show_hidden_initial=True,
            widget=forms.Select({"aria-label": f"{type_} by {channel}"}),
        )


def _time_field(label: str) -> forms.TimeField:
    return forms.TimeField(
        label=label,
        required=False,
        input_formats=["%H:%M"],
        widget=forms.TimeInput({"type": "time"}, "%H:%M"),
        error_messages={"invalid": _GIVE_A_TIME},
    )


class QuietHoursForm(EditForm):
    parts = {"Quiet hours": "start|end"}

    start = _time_field("From")
    end = _time_field("Until")
    fields_by_attr = {"quiet_hours.end": "end"}

    def __init__(self, member: Member, data: QueryDict | None) -> None:
        hours = quiet_hours_of(member)
        super().__init__(data, initial=hours._asdict() if hours else {})
        self.member, self.pressed = member, self.data.get("quiet_hours")

    def clean(self) -> None:
        """Require both times, unless the member is removing quiet hours or has not touched them.

        The Save button of the grid submits this form too, and then both times may be empty.
        """
        if self.pressed == "off":
            self.errors.clear()
        elif self.pressed or any(self.cleaned_data.values()):
            for name in [name for name, time in self.cleaned_data.items() if time is None]:
                self.add_error(name, _GIVE_A_TIME)

    def save(self) -> None:
        if self.pressed == "off":
            set_quiet_hours(self.member, None)
        elif "start" in self.data and self.has_changed():
            times = self.cleaned_data
            set_quiet_hours(self.member, None if times["start"] is None else Hours(**times))


def _note(kind: str, audiences: set[str], off_in_matrix: bool) -> str:
    if kind == IN_APP and Audience.SHARED in audiences:
        return "Shared items always show"
    return "Off for the whole workspace" if off_in_matrix else ""


def _obstacle(member: Member, channel: Channel) -> str:
    """Why nothing on this channel reaches the person, whatever they choose."""
    if channel.lacks_gateway:
        # The phones card says so. Many installations never have a gateway, and should not be warned for ever.
        return ""
    if channel.off_because:
        return channel.off_because
    if channel.notification_suppress:
        return f"An admin has suppressed {channel.name} for now."
    if channel.kind == EMAIL and not member.person.mail_address:
        return "Your account has no email address, so no email reaches you."
    return ""
