"""A field gets a new name in code. Its column stays as it is."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("delivery", "0018_plain_field_names")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameField("line", "escalation", "step"),
                migrations.AlterField("line", "step", models.BooleanField(db_column="escalation", default=0)),
            ]
        )
    ]
