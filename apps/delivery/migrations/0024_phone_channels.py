"""Gives each workspace its built-in phone channel. A team channel that is called "phone" keeps that name."""

from itertools import chain, count

from django.db import migrations


def add_phone_channels(apps, schema_editor):
    channels = apps.get_model("delivery", "Channel").objects
    workspaces = apps.get_model("workspaces", "Workspace")._base_manager
    for workspace in workspaces.exclude(channels__kind="phone").values_list("pk", flat=True):
        taken = set(channels.filter(workspace=workspace).values_list("name", flat=True))
        names = chain(["phone", "personal-phone"], (f"personal-phone-{number}" for number in count(2)))
        name = next(name for name in names if name not in taken)
        channels.create(workspace_id=workspace, name=name, kind="phone")


def remove_phone_channels(apps, schema_editor):
    apps.get_model("delivery", "Channel").objects.filter(kind="phone").delete()


class Migration(migrations.Migration):
    dependencies = [("delivery", "0023_gateways_and_contacts")]

    operations = [migrations.RunPython(add_phone_channels, remove_phone_channels)]
