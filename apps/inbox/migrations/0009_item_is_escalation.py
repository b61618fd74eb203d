from django.db import migrations, models


class Migration(migrations.Migration):
    # The migration that makes alerts of stored events reads the field by its old name.
    dependencies = [("inbox", "0008_first_read"), ("alerts", "0002_alerts_of_stored_events")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameField("item", "step", "is_escalation"),
                migrations.AlterField(
                    "item", "is_escalation", models.BooleanField(db_column="escalation", default=False)
                ),
            ]
        )
    ]
