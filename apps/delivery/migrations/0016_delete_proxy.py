"""This proxy model has no table."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("delivery", "0015_former_secrets"),
    ]

    operations = [
        migrations.DeleteModel(
            name="Overview",
        ),
    ]
