"""Changes of read state. None of them touches an event, a policy or a ledger line."""

from django.db import transaction
from django.db.models import BigIntegerField, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from apps.base import bulk
from apps.inbox import changes, selectors, stamps
from apps.inbox.models import Item, Receipt
from apps.inbox.readers import Reader
from apps.workspaces.models import DEFAULT_PROFILE, Profile, Workspace


@transaction.atomic
def set_read(reader: Reader, workspace: Workspace, item_id: str, *, read: bool) -> Item:
    """Mark one item as read or unread, and return it as it then is."""
    item = Item.objects.filter(pk=selectors.item(reader, workspace, item_id).pk)
    if read:
        acknowledge(reader, item)
    else:
        for locked in item.filter(~selectors.is_unread(reader)).select_for_update():
            _reopen(reader, locked)
    return selectors.item(reader, workspace, item_id)


@transaction.atomic
def acknowledge(reader: Reader, items: QuerySet[Item]) -> None:
    """Clear those of `items` that the reader has unread. The caller keeps them to the reader's workspaces."""
    own, shared = selectors.own_and_shared(items.filter(selectors.is_unread(reader)), reader)
    stamp = stamps.take()
    cleared = {
        "cleared_stamp": stamp,
        "acknowledged_at": Coalesce("acknowledged_at", Value(timezone.now())),
        "acknowledged_by": Coalesce("acknowledged_by", reader.person.pk, output_field=BigIntegerField()),
    }
    changes.update(shared, unread=False, closed=True, read_by=reader.person, **cleared)
    if reader.profile is None:
        changes.update(own, unread=False, **cleared)
    else:
        changes.update(own, **cleared)
        # Only the rows that the update has locked, so that nobody else is writing their receipts.
        locked = own.filter(cleared_stamp=stamp).values_list("pk", flat=True)
        bulk.insert([bulk.unsaved(Receipt, item_id=pk, profile_id=reader.profile.pk) for pk in locked])


def _reopen(reader: Reader, item: Item) -> None:
    shared = item.recipient_id is None
    if item.closed and not shared:
        _keep_read_under_each_profile(item)
    if shared or reader.profile is None:
        item.unread = True
    else:
        item.receipts.filter(profile=reader.profile).delete()
    item.closed, item.read_by, item.stamp = False, None, stamps.take()
    item.save(update_fields=["unread", "closed", "read_by", "stamp"])
    changes.announce([item])


def _keep_read_under_each_profile(item: Item) -> None:
    profiles = Profile.objects.exclude(name=DEFAULT_PROFILE)
    Receipt.objects.bulk_create((Receipt(item=item, profile=one) for one in profiles), ignore_conflicts=True)
