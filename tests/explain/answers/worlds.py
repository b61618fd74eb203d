"""Random settings and events, drawn from so few values that they often meet."""

from datetime import timedelta

from django.utils import timezone
from hypothesis import strategies as st

from apps.catalog.models import Cell, Preference
from apps.delivery.models import Device
from apps.events.windows import DAYS
from apps.presets.models import Preset
from apps.workspaces.settings_version import settings_changed
from tests.support.delivery import add_hook
from tests.support.muting import add_silence, keep_quiet
from tests.support.people import add_member, add_workspace
from tests.support.phone import add_gateway, add_phone
from tests.support.routes import add_route, raise_ceiling, to_channel
from tests.support.rules import BREAKDOWN, OFFICE_HOURS, add_rule
from tests.support.schedules import add_schedule, rotation

PEOPLE = ("ada", "mara", "noor")
PERSONAL = ("in-app", "email", "push")
TYPES = ("alerts", "system", "fleet", "other", "agent")
RULED = (BREAKDOWN, "alert.firing", "system.backup_failed")
NIGHTS = {**OFFICE_HOURS, "start": "22:00", "end": "06:00", "time_zone": "Europe/Berlin"}
ONLY_DB = [{"field": "team", "values": ["db"]}]
EMPTY = {
    "rules": [],
    "cells": {},
    "choices": {},
    "routes": [],
    "ceiling": "info",
    "filter": "",
    "silences": [],
    "quiet": [],
}


def one_of(*values):
    return st.sampled_from(values)


def some_of(*values):
    return st.lists(one_of(*values), unique=True)


_conditions = one_of([], [], ONLY_DB)
# Both schedules hand over every hour, at five past. The second has nobody from 21:00 to 23:30.
SCHEDULES = ("Hourly", "With a gap")
_recipients = st.fixed_dictionaries(
    {"roles": some_of("owner", "member"), "from_event": some_of("driver"), "outsiders": st.booleans()},
) | st.fixed_dictionaries({"schedules": some_of(*SCHEDULES)})


def _escalations(*timeouts):
    step = {"timeout_seconds": one_of(*timeouts), "recipients": _recipients}
    more = {"then": st.lists(st.fixed_dictionaries(step), max_size=2), "repeat": one_of(0, 0, 1)}
    return st.fixed_dictionaries(step | more)


rules = st.fixed_dictionaries(
    {
        "event": one_of(*RULED),
        "enabled": one_of(True, True, True, False),
        "conditions": _conditions,
        "recipients": _recipients,
        "channels": some_of("email", "push", "phone", "ops"),
        "cooldown_seconds": one_of(0, 600, 86400),
        "window": one_of(None, OFFICE_HOURS, NIGHTS, {**OFFICE_HOURS, "outside": "skip"}),
        "escalation": _escalations(60, 4 * 3600) | st.none(),
    }
)
_routes = st.fixed_dictionaries(
    {"name": one_of("alert.*", "**"), "level": one_of("info", "urgent"), "source": one_of("", "am")}
)
_silences = st.fixed_dictionaries(
    {
        "name": one_of("**", "alert.*", "fleet.*"),
        "conditions": _conditions,
        "in_hours": one_of(0, 1, 10),
    }
)
worlds = st.fixed_dictionaries(
    {
        "rules": st.lists(rules, min_size=2, max_size=5),
        "cells": st.dictionaries(st.tuples(one_of(*TYPES), one_of(*PERSONAL, "ops")), st.booleans()),
        "choices": st.dictionaries(
            st.tuples(one_of(*PEOPLE), one_of(*TYPES), one_of(*PERSONAL)), st.booleans()
        ),
        "routes": st.lists(_routes, max_size=2),
        "ceiling": one_of("info", "urgent"),
        "filter": one_of("", "severity >= critical"),
        "silences": st.lists(_silences, max_size=2),
        "quiet": some_of(*PEOPLE),
    }
)
_about = st.fixed_dictionaries(
    {
        "source": one_of("am", "am", "am", "api"),
        "subject": one_of("disk", "disk", "disk", "van", ""),
        "level": one_of(None, "info", "urgent"),
        "data": st.fixed_dictionaries(
            {"team": one_of("db", "web"), "driver": one_of("noor", "eve@example.org")}
        ),
    }
)
_names = one_of(*RULED, *RULED, "alert.resolved", "unlisted.thing", "agent.run_failed")


@st.composite
def stories(draw):
    """Events, each with the minutes that pass before it. Most repeat or resolve the one before."""
    story, name, about = [], draw(_names), draw(_about)
    for _ in range(draw(st.integers(2, 4))):
        # To the asker, since a made-up personal event is compared with nobody else's.
        to = {"to": "ada"} if name.startswith("agent.") else {}
        story.append((draw(one_of(1, 0, 45, 150)), {"name": name, **to, **about}))
        follows = "alert.resolved" if name == "alert.firing" else name
        name = draw(one_of(follows, follows, name, None)) or draw(_names)
        about = draw(one_of(about, about, None)) or draw(_about)
    return story


# The following are all about one trouble, so that its alert goes through many states.
_paging = st.fixed_dictionaries(
    {
        "event": st.just("alert.firing"),
        "recipients": _recipients,
        "channels": some_of("email", "ops"),
        "cooldown_seconds": one_of(0, 600, 86400),
        "window": one_of(None, None, NIGHTS),
        "escalation": _escalations(100, 300, 4000),
    }
)
troubled_worlds = st.fixed_dictionaries(
    {"rules": st.lists(_paging, min_size=1, max_size=2), "silences": st.lists(_silences, max_size=1)}
).map(lambda changes: EMPTY | changes)
_words = st.fixed_dictionaries(
    {
        "name": one_of("alert.firing", "alert.resolved"),
        "subject": st.just("disk"),
        "level": one_of("attention", "attention", "urgent"),
        "data": st.just({"team": "db", "driver": "noor"}),
        "start": one_of(None, None, -9, -5),
        "ended": one_of(None, -7),
    }
)
_steps = st.one_of(_words, _words, _words, one_of("acknowledge", "acknowledge", "give_back", "resolve"))
troubles = st.lists(st.tuples(one_of(1, 1, 2, 6, 50), _steps), min_size=5, max_size=9)


def populate(workspace):
    """What no example changes: people and their devices, schedules and channels. Returns an operator."""
    ada = add_member(workspace, "ada", role="owner")
    add_member(add_workspace("global"), "ada", role="owner")
    mara = add_member(workspace, "mara", time_zone="Asia/Tokyo")
    noor = add_member(workspace, "noor", email="")
    for number, person in enumerate((ada, noor, noor)):
        Device.objects.create(person=person, name="Phone", endpoint_digest=str(number))
    gateway = add_gateway("ntfy://127.0.0.1:9/{address}")
    for address in ("work", "home"):
        add_phone(mara, gateway, address)
    hourly = {"first_handover": "2027-01-01T00:05", "shift_hours": 1}
    add_schedule(workspace, rotation(ada, mara, noor, **hourly), name=SCHEDULES[0])
    gap = {"days": DAYS, "start": "23:30", "end": "21:00"}
    add_schedule(workspace, rotation(noor, mara, **hourly, window=gap), name=SCHEDULES[1])
    add_hook(workspace, "https://ops.example.com")
    add_hook(add_workspace("global"), "https://chat.example.com", name="chat")
    return ada


def build(world, workspace, owner):
    for number, rule in enumerate(world["rules"]):
        add_rule(workspace, f"Rule {number}", **_with_ids(rule, workspace))
    for match in world["routes"]:
        add_route(
            owner, workspace, to_channel("ops"), **{key: value for key, value in match.items() if value}
        )
    raise_ceiling(workspace, "am", world["ceiling"])
    targets = [{"bridge_id": bridge, "canonical_route": "ops"} for bridge in ("chat", "gone", "chat")]
    Preset.objects.create(name="alerts", events=["alert.*"], filter=world["filter"], targets=targets)
    _silences_and_quiet_hours(world, workspace, owner)
    _choose(world, workspace)
    settings_changed(workspace)


def _with_ids(part, workspace):
    """A rule, or a part of one, with ids in place of its schedules' names."""
    if isinstance(part, dict):
        return {key: _with_ids(value, workspace) for key, value in part.items()}
    if isinstance(part, list):
        return [_with_ids(one, workspace) for one in part]
    return workspace.schedules.get(name=part).pk if part in SCHEDULES else part


def _silences_and_quiet_hours(world, workspace, owner):
    for silence in world["silences"]:
        start = timezone.now() + timedelta(hours=silence["in_hours"])
        span = {"starts_at": start, "ends_at": start + timedelta(hours=2)}
        add_silence(workspace, owner, name=silence["name"], conditions=silence["conditions"], **span)
    for member in workspace.members.filter(person__username__in=world["quiet"]):
        keep_quiet(workspace, member.person, "19:00", "08:00")


def _choose(world, workspace):
    channels = {channel.name: channel for channel in workspace.channels.all()}
    members = {member.person.username: member for member in workspace.members.select_related("person")}
    for (type_, channel), enabled in world["cells"].items():
        Cell.objects.update_or_create(channel=channels[channel], type=type_, defaults={"enabled": enabled})
    for (username, type_, channel), enabled in world["choices"].items():
        Preference.objects.create(member=members[username], type=type_, channel=channel, enabled=enabled)
