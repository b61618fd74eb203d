"""An index that has a workspace's alerts in the order of their list and their CSV file."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("events", "0012_pages"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="alert", index=models.Index(fields=["workspace", "id"], name="alert_by_workspace")
        ),
    ]
