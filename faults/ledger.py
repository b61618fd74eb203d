"""Reads the ledger's lines and names their places as the receivers do, so that the two can be compared."""

from collections.abc import Iterator, Mapping

import psycopg

from faults.arrivals import ID_PREFIX, Line, Target
from faults.policies import DESK, DESK_ADDRESSES, RUNNER

# A line that is bundled in a summary or a run has no lane, so its lead line's is used.
_LINES = """
    SELECT event.title, line.step > 0, coalesce(lead_line.lane, line.lane), line.channel_name,
           coalesce(person.email, line.address), coalesce(line.carrier_id, line.id),
           line.outcome, line.reason, coalesce(line.params ->> 'summary' = 'hourly_cap', false)
    FROM delivery_line AS line
    JOIN events_event AS event ON event.uid = line.event_id
    LEFT JOIN delivery_line AS lead_line ON lead_line.id = line.carrier_id
    LEFT JOIN workspaces_person AS person ON person.id = line.recipient_id
    WHERE starts_with(event.title, %s) AND line.channel_name != 'in-app'
"""


def read_ledger(database: psycopg.Connection, devices: Mapping[str, str]) -> Iterator[Line]:
    """The lines of the run's events, without the in-app ones.

    `devices` maps each device's lane to its place.
    """
    for event, escalation, lane, channel, address, *rest in database.execute(_LINES, [ID_PREFIX]):
        for place in [devices[lane]] if lane in devices else _places(lane, channel, address):
            yield Line(Target(event, place, escalation), *rest)


def _places(lane: str, channel: str, address: str) -> tuple[str, ...]:
    if lane.startswith("automation:"):
        return (RUNNER,)
    if channel == DESK:
        return DESK_ADDRESSES
    if channel == "email":
        return (address,)
    return (f"{channel}:{address}" if address else channel,)
