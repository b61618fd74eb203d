"""Silences and jobs become models of other apps. Their tables stay as they are."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("dispatch", "0007_cooldown_marks"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.DeleteModel(
                    name="Job",
                ),
                migrations.DeleteModel(
                    name="Explanation",
                ),
                migrations.DeleteModel(
                    name="Silence",
                ),
            ]
        )
    ]
