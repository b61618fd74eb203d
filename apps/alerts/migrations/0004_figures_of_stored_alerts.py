"""Alerts now keep what reports count: their firings, their first acknowledgement and their pages.

The pages of stored alerts are read from the ledger. A rule always tells a person in the inbox, and that line
is settled at the moment of its release, so it stands for the whole wave.
"""

from django.db import migrations
from django.db.models import Count, F, Min, OuterRef, Subquery
from django.db.models.functions import Coalesce

# A first step's duplicate counts if it was never held, since the catalog told the person at that moment.
# A first step that a silence kept back has lines from during the silence and from after it. Only the last of
# them paged, and none has if the item is silenced still. A later step pages anew each time that it goes.
PAGES_OF_STORED_LINES = """
    INSERT INTO events_page (workspace_id, alert_id, person_id, at)
    SELECT event.workspace_id, event.alert_id, line.recipient_id, MAX(line.settled_at)
    FROM delivery_line AS line
    JOIN events_event AS event ON event.uid = line.event_id
    JOIN events_alert AS alert ON alert.id = event.alert_id AND alert.name = event.name
    WHERE line.policy = 'rule' AND line.channel_name = 'in-app' AND line.recipient_id IS NOT NULL
        AND (
            line.outcome = 'delivered'
            OR (line.reason = 'duplicate' AND line.step = 0 AND line.settled_at = line.created_at)
        )
        AND NOT EXISTS (
            SELECT 1 FROM inbox_item AS item
            WHERE item.event_id = event.uid AND item.silenced
                AND (item.recipient_id = line.recipient_id OR item.recipient_id IS NULL)
        )
    GROUP BY event.uid, event.workspace_id, event.alert_id, line.recipient_id,
        CASE WHEN line.step > 0 THEN line.settled_at END
"""


def fill(apps, schema_editor):
    Activity = apps.get_model("alerts", "Activity")
    Alert = apps.get_model("events", "Alert")
    Event = apps.get_model("events", "Event")
    firings = Event.objects.filter(alert=OuterRef("pk"), name=OuterRef("name")).values("alert")
    taken = Activity.objects.filter(alert=OuterRef("pk"), action__in=("acknowledged", "handed_over"))
    first_taken = Subquery(taken.values("alert").annotate(first=Min("at")).values("first"))
    Alert.objects.update(
        firings=Coalesce(Subquery(firings.annotate(number=Count("*")).values("number")), 1),
        first_acknowledged_at=Coalesce(first_taken, F("acknowledged_at")),
    )
    with schema_editor.connection.cursor() as cursor:
        cursor.execute(PAGES_OF_STORED_LINES)


class Migration(migrations.Migration):
    dependencies = [
        ("alerts", "0003_cooldowns_by_source"),
        ("delivery", "0022_steps_and_rounds"),
        ("events", "0012_pages"),
        ("inbox", "0009_item_is_escalation"),
    ]

    operations = [migrations.RunPython(fill)]
