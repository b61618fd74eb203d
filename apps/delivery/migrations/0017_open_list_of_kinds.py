from django.db import migrations, models


class Migration(migrations.Migration):
    """Choices are not stored in the database, so this runs no SQL."""

    dependencies = [
        ("delivery", "0016_delete_proxy"),
    ]

    operations = [
        migrations.AlterField(model_name="channel", name="kind", field=models.CharField(max_length=16)),
    ]
