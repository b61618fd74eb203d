"""A field gets a new name in code. Its column stays as it is."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("routing", "0003_run_counted")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameField("run", "carrier_id", "lead_id"),
                migrations.AlterField(
                    "run", "lead_id", models.BigIntegerField(db_column="carrier_id", default=0)
                ),
            ]
        )
    ]
