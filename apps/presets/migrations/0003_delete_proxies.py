"""These two proxy models have no tables."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("presets", "0002_bridges_and_cursors"),
    ]

    operations = [
        migrations.DeleteModel(
            name="Bridge",
        ),
        migrations.DeleteModel(
            name="Cursor",
        ),
    ]
