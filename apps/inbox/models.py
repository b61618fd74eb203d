from django.db import models
from django.db.models import Q

from apps.events.levels import Level
from apps.events.models import Event
from apps.workspaces.models import Person, Profile, Workspace


class Item(models.Model):
    """An event in one person's inbox or, without a recipient, in the whole workspace's."""

    workspace = models.ForeignKey(
        Workspace, models.CASCADE, db_constraint=False, db_index=False, related_name="+"
    )
    event = models.ForeignKey(Event, models.CASCADE, db_index=False, related_name="items")
    recipient = models.ForeignKey(
        Person, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    level = models.SmallIntegerField(choices=Level)
    count = models.PositiveIntegerField(default=1)
    # Why the person got it: `{"policy", "name"}` for each policy that chose them.
    causes = models.JSONField(default=list)
    escalation = models.BooleanField(default=False)
    # It arrived already read, because of a silence.
    silenced = models.BooleanField(default=False)
    # Set while an escalation is pending, which acknowledging the item would stop.
    escalates_at = models.DateTimeField(null=True)

    # Nearly everyone reads as the default profile, so its read state is a column that an index can hold.
    # The other profiles' is a `Receipt`.
    unread = models.BooleanField(default=True)
    # Read under every profile, as a shared item is once anyone clears it.
    closed = models.BooleanField(default=False)
    read_by = models.ForeignKey(
        Person, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    # The first acknowledgement under any profile. It stays when the item becomes unread again.
    acknowledged_at = models.DateTimeField(null=True)
    acknowledged_by = models.ForeignKey(
        Person, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    # The transaction in which it last became unread: see `apps.inbox.snapshots`.
    stamp = models.BigIntegerField(default=0)
    # The one in which it was last cleared. It tells a repeated acknowledgement from one of a stray id.
    cleared_stamp = models.BigIntegerField(default=0)
    created_at = models.DateTimeField()
    repeated_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["event", "recipient"], name="item_by_event"),
            models.Index(fields=["recipient", "workspace", "level", "id"], name="item_by_reader"),
            models.Index(
                fields=["recipient", "workspace", "level", "id"], condition=Q(unread=True), name="item_unread"
            ),
            models.Index(
                fields=["event"],
                condition=Q(escalates_at__isnull=False, acknowledged_at__isnull=False),
                name="item_answered",
            ),
        ]


class Receipt(models.Model):
    """Says that an item's recipient has read it as a profile other than the default."""

    item = models.ForeignKey(Item, models.CASCADE, db_index=False, related_name="receipts")
    profile = models.ForeignKey(Profile, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "profile"], name="receipt_once")]


class Clock(models.Model):
    """The one row that counts out stamps on SQLite, and on PostgreSQL names the cluster that gave them.

    There `stamp` is a random number, drawn anew after a restore so that older snapshots are refused.
    """

    stamp = models.BigIntegerField()
    cluster = models.BigIntegerField(default=0)
