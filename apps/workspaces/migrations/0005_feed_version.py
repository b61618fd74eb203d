from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("workspaces", "0004_unconfirm_typed_addresses"),
    ]

    operations = [
        migrations.AddField(
            model_name="person",
            name="feed_version",
            field=models.PositiveIntegerField(db_default=0, default=0, editable=False),
        ),
    ]
