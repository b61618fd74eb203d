"""Takes over the table of periodic jobs from `dispatch`, without touching it."""

from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("dispatch", "0008_hand_over_models"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="Job",
                    fields=[
                        ("name", models.CharField(max_length=100, primary_key=True, serialize=False)),
                        ("due_at", models.DateTimeField()),
                        ("owed_since", models.DateTimeField(null=True)),
                    ],
                    options={
                        "db_table": "dispatch_job",
                    },
                ),
            ]
        )
    ]
