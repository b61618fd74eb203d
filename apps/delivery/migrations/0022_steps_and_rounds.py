from django.db import migrations, models


class Migration(migrations.Migration):
    # The migration that makes alerts of stored events reads the old column.
    dependencies = [("delivery", "0021_threads_of_stored_lines"), ("alerts", "0002_alerts_of_stored_events")]

    operations = [
        # Changing the column's type would copy the whole ledger and build each of its indexes again.
        migrations.RunSQL(
            [
                "ALTER TABLE delivery_line ADD COLUMN step smallint DEFAULT 0 NOT NULL",
                "ALTER TABLE delivery_line ADD COLUMN round smallint DEFAULT 1 NOT NULL",
                "UPDATE delivery_line SET step = 1 WHERE escalation",
                "ALTER TABLE delivery_line DROP COLUMN escalation",
            ],
            reverse_sql=[
                "ALTER TABLE delivery_line ADD COLUMN escalation boolean DEFAULT false NOT NULL",
                "UPDATE delivery_line SET escalation = true WHERE step > 0",
                "ALTER TABLE delivery_line DROP COLUMN step",
                "ALTER TABLE delivery_line DROP COLUMN round",
            ],
            state_operations=[
                migrations.AlterField("line", "step", models.SmallIntegerField(default=0, db_default=0)),
                migrations.AddField("line", "round", models.SmallIntegerField(default=1, db_default=1)),
            ],
        )
    ]
