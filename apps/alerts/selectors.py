"""Reading alerts: which ones a member may see, and which of those a list's filters leave."""

from collections.abc import Collection
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.lookups import IsNull
from django.utils import timezone

from apps.base.errors import NotFound
from apps.base.search import containing
from apps.dispatch.setup import current_setup
from apps.events.levels import Level
from apps.events.models import Alert, AlertState, Audience, Responder
from apps.rules.models import Timer
from apps.workspaces import workspaces
from apps.workspaces.models import Member

_SEARCHED_FIELDS = ("title", "subject", "name", "source")


@dataclass(frozen=True, slots=True)
class Filters:
    """What is left empty matches every alert."""

    state: str = ""
    source: str = ""
    subject: str = ""
    level: Level | None = None
    # Only the alerts that the member has, or had when they were resolved.
    mine: bool = False
    q: str = ""


def all_in_states(*states: AlertState) -> QuerySet[Alert]:
    # Naming the workspaces lets the database use the index by workspace and state.
    return Alert.objects.filter(workspace__in=workspaces.existing(), state__in=states)


def visible_to(member: Member) -> QuerySet[Alert]:
    return Alert.objects.filter(_may_see(member), workspace=member.workspace_id)


def visible_among(member: Member, ids: Collection[UUID]) -> QuerySet[Alert]:
    # Given the workspace as a plain column, SQLite would read all its alerts instead of looking up the ids.
    alerts = Alert.objects.alias(of_workspace=F("workspace") + 0).filter(of_workspace=member.workspace_id)
    return alerts.filter(_may_see(member), pk__in=ids)


def audiences_of(member: Member) -> list[Audience]:
    """The audiences of which the member sees every alert."""
    everyone = [Audience.SHARED, Audience.MEMBERS]
    return [*everyone, Audience.ADMINS, Audience.RULES] if member.is_admin else everyone


def matching(member: Member, filters: Filters) -> QuerySet[Alert]:
    """The alerts that the member may see and that pass the filters, in no order."""
    return visible_to(member).filter(passing(member, filters))


def passing(member: Member, filters: Filters) -> Q:
    exact = {name: value for name in ("state", "source", "subject") if (value := getattr(filters, name))}
    condition = Q(**exact)
    if filters.level is not None:
        condition &= Q(level=filters.level)
    if filters.mine:
        condition &= Q(acknowledged_by=member.person_id)
    return condition & containing(filters.q, _SEARCHED_FIELDS)


def find_alert(member: Member, alert_id: UUID | str) -> Alert:
    try:
        return visible_to(member).select_related("acknowledged_by", "resolved_by").get(pk=UUID(str(alert_id)))
    except (ValueError, Alert.DoesNotExist):
        raise no_such_alert() from None


def no_such_alert() -> NotFound:
    return NotFound("There is no such alert, or it is not one that you may see.")


def is_responder(member: Member) -> Q:
    # With EXISTS, PostgreSQL would first read every alert for which the member was ever named.
    named = Responder.objects.filter(alert=OuterRef("pk"), person=member.person_id).values("person")
    return Q(IsNull(Subquery(named), False))


def _may_see(member: Member) -> Q:
    """Admins, the event's audience and those whom a rule names see an alert.

    A personal one is its person's alone.
    """
    addressed = Q(audience__in=audiences_of(member)) | Q(audience=Audience.PERSON, to=member.person_id)
    if member.is_admin:
        return addressed
    return addressed | is_responder(member) | _about_to_be_told(member)


def _about_to_be_told(member: Member) -> Q:
    """Match the alerts that a rule has not finished with, if one of its steps names the member now.

    An alert's responders are those whom its rules named when it fired. A team may have changed since.
    """
    setup = current_setup(member.workspace_id)
    person, rules = setup.facts.people.get(member.person_id), setup.rules.by_id.values()
    if person is None:
        return Q()
    now = timezone.now()
    first = [one.id for one in rules if one.window and one.steps[0].names(person, one.window.next_open(now))]
    later = [one.id for one in rules if any(step.names(person, now) for step in one.steps[1:])]
    if not (first or later):
        return Q()
    steps = Q(rule__in=first, running=False) | Q(rule__in=later, escalates=True)
    return Q(Exists(Timer.objects.filter(steps, alert=OuterRef("pk"), called_off=False)))
