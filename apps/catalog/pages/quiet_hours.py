from django import forms
from django.http import QueryDict

from apps.base.forms import EditForm
from apps.catalog.quiet_hours import Hours, quiet_hours_of, set_quiet_hours
from apps.workspaces.models import Member

_GIVE_A_TIME = "Give a time, such as 22:00."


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
        """The other card's Save asks for no quiet hours, so with it both times may be empty."""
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
