from django.db import migrations, models

from apps.base.encryption import EncryptedField


class Migration(migrations.Migration):
    dependencies = [("delivery", "0001_initial")]

    operations = [
        migrations.AddField("channel", "url", EncryptedField(blank=True, default=str)),
        migrations.AddField("channel", "secret", EncryptedField(default=str, editable=False)),
        migrations.AddField("channel", "headers", EncryptedField(blank=True, default=dict)),
        migrations.AddField("channel", "addresses", models.JSONField(blank=True, default=list)),
        migrations.AddField("channel", "timeout_seconds", models.FloatField(default=10)),
        migrations.AddField("channel", "rate_per_second", models.FloatField(blank=True, null=True)),
        migrations.AddField("channel", "notification_suppress", models.BooleanField(default=False)),
    ]
