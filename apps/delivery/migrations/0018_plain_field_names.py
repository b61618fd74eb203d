"""Two fields get new names in code. Their columns and the index stay as they are."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("delivery", "0017_open_list_of_kinds")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveIndex("line", "line_by_carrier"),
                migrations.RenameField("line", "carrier_id", "lead_id"),
                migrations.AlterField(
                    "line", "lead_id", models.BigIntegerField(db_column="carrier_id", null=True)
                ),
                migrations.AddIndex(
                    "line",
                    models.Index(
                        condition=models.Q(("lead_id__isnull", False)),
                        fields=["lead_id"],
                        name="line_by_carrier",
                    ),
                ),
                migrations.RenameField("lane", "next_turn_at", "next_send_at"),
                migrations.AlterField(
                    "lane", "next_send_at", models.DateTimeField(db_column="next_turn_at", null=True)
                ),
            ]
        )
    ]
