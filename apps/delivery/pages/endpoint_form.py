"""A URL and its headers, as a channel and a connector have them. Neither is shown, as both hold secrets."""

from typing import Any

from django import forms

from apps.workspaces.page_kit.settings_page import SettingsForm

_WRITE_ONLY = ("url", "headers")


class WriteOnly(forms.Widget):
    """Never draws its value, not even one that was just typed."""

    def format_value(self, value: Any) -> None:
        return None


class WriteOnlyInput(WriteOnly, forms.URLInput):
    pass


class WriteOnlyLines(WriteOnly, forms.Textarea):
    pass


class EndpointForm(SettingsForm):
    url = forms.CharField(label="URL", widget=WriteOnlyInput({"autocomplete": "off"}))
    headers = forms.CharField(
        required=False,
        widget=WriteOnlyLines({"autocomplete": "off", "spellcheck": "false", "rows": 3}),
        help_text="Optional. One a line, as X-Api-Key: value.",
    )
    remove_headers = forms.BooleanField(label="Remove the stored headers", required=False)

    field_order = ["name"]

    def values_of(self, obj: Any) -> dict[str, Any]:
        return {name: value for name, value in super().values_of(obj).items() if name not in _WRITE_ONLY}

    def prepare(self) -> None:
        for name in _WRITE_ONLY:
            if self.object:
                self.fields[name].required = False
            if self.object and getattr(self.object, name):
                self.fields[name].widget.attrs["placeholder"] = "Hidden. Leave empty to keep."
        if self.object and self.object.headers:
            self.fields["url"].help_text += " A new URL removes the stored headers."
        else:
            del self.fields["remove_headers"]

    @property
    def to_type_again(self) -> list[str]:
        """The write-only fields that a failed save has emptied."""
        typed = [name for name in _WRITE_ONLY if name in self.fields and self.data.get(name, "").strip()]
        return ["URL" if name == "url" else name for name in typed]

    def clean_headers(self) -> dict[str, str]:
        headers: dict[str, str] = {}
        for number, line in enumerate(without_bom(self.cleaned_data["headers"]).splitlines(), 1):
            if not line.strip():
                continue
            name, colon, value = (part.strip() for part in line.partition(":"))
            if not colon:
                raise forms.ValidationError(f"Line {number} has no colon. Write it as Name: value.")
            if name.lower() in map(str.lower, headers):
                raise forms.ValidationError(f"Line {number} repeats a header. Give each once.")
            headers[name] = value
        return headers

    def to_save(self) -> dict[str, Any]:
        """The cleaned values, without the secrets that were left empty to keep them."""
        fields = {
            name: value for name, value in self.cleaned_data.items() if value or name not in _WRITE_ONLY
        }
        if fields.pop("remove_headers", False):
            fields.setdefault("headers", {})
        return fields


def without_bom(pasted: str) -> str:
    """Text that was copied from a file may start with an invisible byte order mark."""
    return pasted.removeprefix("\ufeff")
