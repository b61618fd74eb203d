from django import forms
from django.http import QueryDict

from apps.catalog.quiet_hours import Hours, quiet_hours_of, set_quiet_hours
from apps.workspaces.models import Member


def _time_field(label: str) -> forms.TimeField:
    return forms.TimeField(
        label=label,
        input_formats=["%H:%M"],
        widget=forms.TimeInput({"type": "time"}, "%H:%M"),
        error_messages=dict.fromkeys(("required", "invalid"), "Give a time, such as 22:00."),
    )


class QuietHoursForm(forms.Form):
    start = _time_field("From")
    end = _time_field("Until")
    fields_by_attr = {"quiet_hours.end": "end"}

    def __init__(self, member: Member, data: QueryDict | None) -> None:
        hours = quiet_hours_of(member)
        super().__init__(data, initial=hours._asdict() if hours else {})
        self.member, self.turning_off = member, self.data.get("quiet_hours") == "off"
        for field in self.fields.values():
            field.required = not self.turning_off

    def save(self) -> None:
        set_quiet_hours(self.member, None if self.turning_off else Hours(**self.cleaned_data))
