from django.db import migrations

COMMON = {"usual_source": "notifyhub", "merge_minutes": 0, "raised_here": True, "built_in": True}
ENTRIES = [
    {
        "name": "system.on_call_passed_over",
        "label": "Passed over in a schedule",
        "type": "system",
        "audience": "admins",
        "level": 1,
        "when": "Someone who has a place in a schedule has left, or was deactivated.",
    },
    {
        "name": "system.schedule_deleted",
        "label": "Paged schedule deleted",
        "type": "system",
        "audience": "admins",
        "level": 1,
        "when": "A schedule that rules page was deleted.",
    },
    {
        "name": "oncall.shift_starting",
        "label": "Your shift starts",
        "type": "oncall",
        "audience": "person",
        "level": 1,
        "when": "A shift starts in an hour, or has become this person's at shorter notice.",
    },
    {
        "name": "oncall.override",
        "label": "Shift taken or given",
        "type": "oncall",
        "audience": "person",
        "level": 1,
        "when": "An override that concerns this person was made, changed or withdrawn.",
    },
]


def add_entries(apps, schema_editor):
    """An entry that an admin has made under one of these names stays as it is."""
    entry, workspace = apps.get_model("catalog", "Entry"), apps.get_model("workspaces", "Workspace")
    ids = workspace.objects.values_list("pk", flat=True)
    entries = [entry(workspace_id=pk, **COMMON, **one) for pk in ids for one in ENTRIES]
    entry.objects.bulk_create(entries, ignore_conflicts=True)


class Migration(migrations.Migration):
    dependencies = [("catalog", "0006_alerts_truncated")]

    operations = [migrations.RunPython(add_entries, migrations.RunPython.noop)]
