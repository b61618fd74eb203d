"""The Source keys screen. Personal keys are on the account page."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpResponse
from django.utils import timezone

from apps.base.templatetags.parts import badge, moment
from apps.workspaces import keys
from apps.workspaces.models import Key
from apps.workspaces.page_kit.buttons import Button
from apps.workspaces.page_kit.settings_page import SettingsForm, SettingsRequest, ShownOncePage


class SourceKeyForm(SettingsForm):
    name = forms.CharField(max_length=200, help_text="To tell it from other keys, such as Production alerts.")
    source = forms.CharField(max_length=512, help_text="Who its events are from, such as alertmanager.")
    expires_at = forms.DateTimeField(
        label="Expires", required=False, widget=forms.DateTimeInput({"type": "datetime-local"})
    )

    def prepare(self) -> None:
        advice = f"In your time zone, {self.request.user.time_zone}. Leave it empty for a key that lasts."
        self.fields["expires_at"].help_text = advice

    def save(self) -> tuple[Key, str]:
        return keys.create_source_key(self.request.user, self.request.workspace, **self.cleaned_data)


@admin.register(Key)
class SourceKeysPage(ShownOncePage):
    path, title, icon, position = "source-keys", "Source keys", "key-round", 70
    intro = "A source key lets one application publish events here, and do nothing else."
    add_label, empty = "Make a key", "Make a key for each application or monitor that sends events."
    form_class = SourceKeyForm
    list_display = ("name", "source", "made", "expires")
    search_fields = ("name", "source")
    ordering = ("-pk",)
    object_template = None

    def made(self, key: Key) -> str:
        return moment(key.created_at)

    def expires(self, key: Key) -> str:
        if key.expires_at is None:
            return "Never"
        return badge("Expired", "bad") if key.expires_at <= timezone.now() else moment(key.expires_at)

    def saved(self, request: SettingsRequest, form: Any, obj: Any) -> HttpResponse:
        key, token = obj
        return self.show_once(
            request, "workspaces/source_key.html", title=key.name, object_id=key.pk, token=token
        )

    @Button("Revoke", "ban", danger=True, in_row=True, confirm="Revoke this key? It stops working at once.")
    def revoke(self, request: SettingsRequest, key: Key) -> None:
        keys.revoke_key(request.user, key)
        messages.success(request, f"Revoked {key}.")
