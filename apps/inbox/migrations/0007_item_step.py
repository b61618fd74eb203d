"""A field gets a new name in code. Its column stays as it is."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("inbox", "0006_item_by_event")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameField("item", "escalation", "step"),
                migrations.AlterField("item", "step", models.BooleanField(db_column="escalation", default=0)),
            ]
        )
    ]
