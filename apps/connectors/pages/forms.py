"""A connector's form, and the one that grants one of its tools."""

import re
from typing import Any

from django import forms

from apps.base.errors import NotFound
from apps.connectors import grants, services
from apps.connectors.models import Connector
from apps.connectors.toolbox import full_name
from apps.delivery.pages.endpoint_form import EndpointForm, without_bom
from apps.workspaces.models import Role
from apps.workspaces.web.settings_page import SettingsForm


def _boxes(**options: Any) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple, **options)


class ConnectorForm(EndpointForm):
    atomic = False

    name = forms.CharField(
        max_length=64, help_text="Such as crm. It begins its tools' names, and is the source of its events."
    )
    outbox = forms.CharField(
        required=False, help_text="Optional. The resource to poll for events, such as crm://outbox."
    )
    start_over = forms.BooleanField(
        label="Start the outbox over",
        required=False,
        help_text="Tick this if the URL now leads to another server. Events not read yet are passed over.",
    )
    attended_only = _boxes(label="Tools that need a person present", help_text="No route may call these.")

    def prepare(self) -> None:
        self.fields["url"].help_text = "The server's streamable HTTP address, which often ends in /mcp."
        super().prepare()
        del self.fields["name" if self.object else "attended_only"]
        if self.object and self.object.outbox:
            self.fields["outbox"].help_text = "The resource to poll. Naming another one starts over."
        else:
            del self.fields["start_over"]
        if self.object:
            names = dict.fromkeys([*self.object.tool_names, *self.object.attended_only])
            self.fields["attended_only"].choices = [(one, one) for one in names]  # type: ignore[attr-defined]

    @property
    def kept_the_cursor_for_a_new_url(self) -> bool:
        changed = set(self.changed_data)
        return "start_over" in self.fields and "url" in changed and not changed & {"start_over", "outbox"}

    def save(self) -> Connector:
        if self.object:
            return services.update_connector(self.request.user, self.object, **self.to_save())
        return services.install(self.request.user, self.request.workspace, **self.to_save())


class GrantForm(SettingsForm):
    """For the tool that the address names. The connector's other grants stay as they are."""

    roles = _boxes(choices=Role.choices)
    teams = _boxes()
    people = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 3}), help_text="One username a line."
    )

    fields_by_attr = {f"grants.0.{name}": name for name in ("roles", "teams", "people")}

    def prepare(self) -> None:
        self.tool = self.request.GET.get("tool", "")
        if self.tool not in self.object.tool_names:
            raise NotFound(f"{self.object} has no such tool. Open it again from the connector's page.")
        self._others = {grant["tool"]: grant for grant in grants.grants_of(self.object)}
        own: Any = self._others.pop(full_name(self.object.name, self.tool), {})
        self.initial = {**own, "people": "\n".join(own.get("people", ()))}
        teams = self.request.workspace.teams.order_by("name").values_list("name", "name")
        self.fields["teams"].choices = list(teams)  # type: ignore[attr-defined]
        if not teams:
            self.fields["teams"].help_text = "This workspace has no team yet."

    def clean_people(self) -> list[str]:
        return re.findall(r"[^\s,;]+", without_bom(self.cleaned_data["people"]))

    def save(self) -> None:
        changed = {"tool": full_name(self.object.name, self.tool), **self.cleaned_data}
        grants.replace_grants(self.request.user, self.object, [changed, *self._others.values()])
