"""Adds each channel's types to the Channels page.

The types are cells of the matrix, which the delivery app cannot import, so the page is registered here.
"""

from typing import Any

from django import forms
from django.contrib import admin

from apps.catalog.entries import audiences_by_type
from apps.catalog.matrix import Switch, has_cell, matrix, set_cells
from apps.delivery.models import Channel
from apps.delivery.pages.channels import ChannelForm, ChannelsPage
from apps.workspaces.page_kit.settings_page import SettingsRequest


class ChannelWithTypesForm(ChannelForm):
    types = forms.MultipleChoiceField(
        label="Types to send here",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="You can change these later, in the matrix.",
    )

    field_order = ["name", "url", "headers", "remove_headers", "addresses", "types"]

    def prepare(self) -> None:
        super().prepare()
        if self.object:
            del self.fields["types"]
            return
        types = audiences_by_type(self.request.workspace)
        offered = [(type_, type_) for type_ in types if has_cell(types[type_], personal=False)]
        self.fields["types"].choices = offered  # type: ignore[attr-defined]

    def to_save(self) -> dict[str, Any]:
        return {name: value for name, value in super().to_save().items() if name != "types"}

    def save(self) -> Channel:
        channel = super().save()
        if self.object is None:
            switches = [Switch(type_, channel.name, True) for type_ in self.cleaned_data["types"]]
            set_cells(self.request.user, self.request.workspace, switches)
        return channel


@admin.register(Channel)
class ChannelsWithTypesPage(ChannelsPage):
    form_class = ChannelWithTypesForm
    object_template = "catalog/channel.html"

    def object_context(self, request: SettingsRequest, obj: Channel | None) -> dict[str, Any]:
        cells = matrix(request.workspace) if obj else []
        types = [cell.type for cell in cells if cell.channel == obj and cell.enabled]
        return super().object_context(request, obj) | {"types": types}
