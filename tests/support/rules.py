"""Rules put straight into the table, and the jobs that follow them up."""

from apps.alerts.shift_starts import follow_schedules
from apps.delivery import ordering
from apps.delivery.models import Line
from apps.dispatch.due.alerts import end_settled, send_withheld
from apps.dispatch.due.escalations import escalate_due
from apps.dispatch.due.held import release_held
from apps.intake.publishing import publish_notices
from apps.rules.models import Rule
from apps.workspaces.settings_version import settings_changed

BREAKDOWN = "fleet.vehicle_breakdown"
OFFICE_HOURS = {
    "days": ["mon", "tue", "wed", "thu", "fri"],
    "start": "07:00",
    "end": "19:00",
    "time_zone": "UTC",
}


def people(*persons):
    return {"people": [person.pk for person in persons]}


def steps(*later, repeat=0):
    """An escalation. Each step is its timeout in minutes and its recipients."""
    first, *then = (
        {"timeout_seconds": minutes * 60, "recipients": who, "channels": []} for minutes, who in later
    )
    return {**first, "then": then, "repeat": repeat}


def add_rule(workspace, name="Breakdowns", event=BREAKDOWN, channels=(), **fields):
    """`channels` go by name. People and teams, as they are stored, go by id."""
    ids = [workspace.channels.get(name=str(channel)).pk for channel in channels]
    rule = Rule.objects.create(workspace=workspace, name=name, event=event, channels=ids, **fields)
    settings_changed(workspace)
    return rule


def catch_up():
    """Do all that is due, short of sending."""
    send_withheld()
    end_settled()
    release_held()
    escalate_due()
    follow_schedules()
    publish_notices()
    ordering.sweep()


def ledger(result, **filters):
    """An event's lines as (channel, username or address, the reason or else the outcome)."""
    lines = Line.objects.filter(event=result.uid, **filters).select_related("recipient").order_by("pk")
    return [
        (
            line.channel_name,
            line.recipient.username if line.recipient else line.address,
            line.reason or line.outcome,
        )
        for line in lines
    ]
