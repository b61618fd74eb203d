"""A field gets a new name in code. Its column stays as it is."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("rules", "0002_unsubscribing")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameField("escalation", "first_wave", "recipient_ids"),
                migrations.AlterField(
                    "escalation", "recipient_ids", models.JSONField(db_column="first_wave", default=list)
                ),
            ]
        )
    ]
