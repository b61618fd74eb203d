from django import forms
from django.contrib import admin

from apps.workspaces import profiles
from apps.workspaces.models import DEFAULT_PROFILE, Profile
from apps.workspaces.web.deleting import delete_button
from apps.workspaces.web.settings_page import Section, SettingsForm, SettingsPage


class ProfileForm(SettingsForm):
    name = forms.CharField(max_length=64, help_text="Such as marketing. Senders name it in their events.")

    def prepare(self) -> None:
        if self.object and self.object.name == DEFAULT_PROFILE:
            self.fields["name"].disabled = True
            self.fields["name"].help_text = "This profile always exists, and keeps its name."

    def save(self) -> Profile:
        if self.object is None:
            return profiles.create_profile(self.request.user, **self.cleaned_data)
        return profiles.rename_profile(self.request.user, self.object, **self.cleaned_data)


@admin.register(Profile)
class ProfilesPage(SettingsPage):
    path, title, icon = "profiles", "Profiles", "tags"
    section, position, workspace_field = Section.INSTALLATION, 210, None
    intro = "Labels that all workspaces share. An event comes from one, and people read their inbox as one."
    add_label = "Add a profile"
    form_class = ProfileForm
    list_display = ("name",)
    ordering = ("name",)

    delete = delete_button(
        profiles.delete_profile,
        "Delete this profile? Events that name it will be refused.",
        when=lambda profile: profile.name != DEFAULT_PROFILE,
    )
