"""Whether a line may reach its reader. Its release, its summary and its send all ask here."""

from apps.delivery.courier.work import Claim
from apps.delivery.models import Line
from apps.dispatch.setup import Setup
from apps.events.models import Audience, Event
from apps.events.params import params_of
from apps.events.planning import EMAIL, PUSH, ChannelFact, Policy
from apps.events.reasons import Reason
from apps.workspaces.models import ADMIN_ROLES


def why_ineligible(line: Line | Claim, event: Event, channel: ChannelFact, setup: Setup) -> Reason | None:
    """Why the line may not go, under the settings as they are now.

    A lost admin role comes first, since a line with any other reason lets its reader look the event up.
    A channel that is off comes last. Replay sends what was skipped for that, so anyone's choice must win.
    """
    if setup.facts.people.get(line.recipient_id) and no_longer_admin(line, event, setup):
        return Reason.NO_LONGER_ADMIN
    if channel.suppressed:
        return Reason.SUPPRESSED
    return _of_the_reader(line, event, channel, setup) or (
        Reason.CHANNEL_OFF if channel.off_because else None
    )


def _of_the_reader(line: Line | Claim, event: Event, channel: ChannelFact, setup: Setup) -> Reason | None:
    if channel.kind == EMAIL and (unsubscribed := setup.rules.unsubscribed.objection(line, event.type)):
        return unsubscribed
    if line.recipient_id is None:
        return None
    person = setup.facts.people.get(line.recipient_id)
    if person is None:
        return Reason.RECIPIENT_GONE
    if setup.catalog.opted_out(person.id, event.type, channel):
        return Reason.OPTED_OUT
    if channel.kind == EMAIL and not person.email:
        return Reason.NO_ADDRESS
    return Reason.NO_DEVICE if channel.kind == PUSH and person.id not in setup.facts.devices else None


def no_longer_admin(line: Line | Claim, event: Event, setup: Setup) -> bool:
    """Whether the event is for admins, and the line chose its reader for a role that they have since lost.

    A rule may tell a plain member of such an event. That holds for as long as it names them in another way.
    """
    params = params_of(line)
    # A resolve goes by the audience of the event that it follows.
    if params.get("audience", event.audience) != Audience.ADMINS or line.recipient_id is None:
        return False
    people = setup.facts.people
    if (person := people.get(line.recipient_id)) and person.role in ADMIN_ROLES:
        return False
    if line.policy == Policy.CATALOG:
        return True
    rule = setup.rules.by_id.get(line.policy_id or 0)
    waves = [wave for wave in (rule.first_wave, rule.second_wave) if wave] if rule else []
    # The line remembers the role, since its rule may have changed. The first release's lines do not.
    as_admin = "as_admin" in params or any(wave.roles.intersection(ADMIN_ROLES) for wave in waves)
    return as_admin and not any(
        line.recipient_id in wave.find(event.data, people, frozenset()).people for wave in waves
    )
