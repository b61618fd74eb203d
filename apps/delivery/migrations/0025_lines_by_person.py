"""Indexes for the delivery log's filter by person: one for accounts, and one for outsiders."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("delivery", "0024_phone_channels"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="line",
            index=models.Index(
                fields=["workspace", "recipient", "id"],
                condition=models.Q(recipient__isnull=False) & ~models.Q(policy=""),
                name="line_by_recipient",
            ),
        ),
        migrations.AddIndex(
            model_name="line",
            index=models.Index(
                fields=["workspace", "address", "id"], condition=~models.Q(address=""), name="line_by_address"
            ),
        ),
    ]
