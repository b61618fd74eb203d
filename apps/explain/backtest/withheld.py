"""Tracks the alerts that a silence keeps from people. Each one's latest firing goes out at its end."""

from dataclasses import dataclass, field
from datetime import date, datetime

from apps.events.models import Event
from apps.events.planning import Mark, alert_key
from apps.explain.backtest.cases import Case, RecipientState, TrialSetup
from apps.explain.backtest.counts import StandIns
from apps.explain.backtest.escalations import Firing
from apps.explain.backtest.history import Fate


@dataclass(slots=True)
class Asked:
    """An event that the rule has been asked about. If the rule holds it, `opens` says until when."""

    event: Event = field(compare=False)
    fate: Fate = field(compare=False)
    # The day on which it counts.
    day: date
    case: Case
    stand_ins: StandIns
    on_arrival: RecipientState
    # The cooldown that it started: its key and its mark.
    cooldown: tuple[str, Mark] | None
    opens: datetime | None = None
    silenced_at_opening: bool = False
    # While it is held, it stands for the consecutive events that are equal to it. Each has an entry, which is
    # None unless the rule escalates.
    firings: list[Firing | None] = field(default_factory=list, compare=False)


@dataclass(slots=True)
class _Watched:
    latest: Asked
    # When it goes out, or None if no silence keeps it from people just now.
    due_at: datetime | None = None
    # Until then, a silence may yet stop a firing that the rule holds.
    watched_until: datetime | None = None


class Withheld:
    def __init__(self, trial: TrialSetup) -> None:
        self._trial = trial
        self._watched: dict[object, _Watched] = {}
        # The hashes of the troubles for which only the rule's own escalation would have opened an alert.
        self._opened: set[int] = set()
        self._opens_alerts = trial.rule.escalates and bool(trial.silences.by_end)

    def note_arrival(self, asked: Asked, reached_people: bool) -> bool:
        """Returns whether its alert is watched. `note_opening` must then hear of it if the rule holds it."""
        event = asked.event
        if not (self._watched or self._opens_alerts or event.silenced or asked.silenced_at_opening):
            return False
        trouble = trouble_of(event)
        if not self._has_alert(asked, trouble):
            return False
        if event.silenced or asked.silenced_at_opening:
            watched = self._watched.setdefault(trouble, _Watched(asked))
            watched.watched_until = asked.opens or watched.watched_until
        if event.silenced or reached_people:
            self._note(asked, event.created_at, event.silenced)
        return trouble in self._watched

    def note_opening(self, asked: Asked, now: datetime) -> None:
        self._note(asked, now, asked.silenced_at_opening)

    def due_at(self, asked: Asked) -> datetime | None:
        watched = self._watched.get(trouble_of(asked.event))
        return watched.due_at if watched else None

    def take_due(self, asked: Asked, now: datetime) -> Asked | None:
        """The firing of the same alert that goes out now, unless a later one has gone to people since."""
        watched = self._watched.get(trouble_of(asked.event))
        if watched is None or watched.due_at != now:
            return None
        watched.due_at = None
        return watched.latest

    def forget_finished(self, now: datetime) -> None:
        self._watched = {
            trouble: one
            for trouble, one in self._watched.items()
            if one.due_at or (one.watched_until and one.watched_until >= now)
        }

    def _has_alert(self, asked: Asked, trouble: object) -> bool:
        if asked.fate.alert_id is None and self._opens_alerts and asked.case.fires:
            self._opened.add(hash(trouble))
        return asked.fate.alert_id is not None or hash(trouble) in self._opened

    def _note(self, asked: Asked, now: datetime, silenced: bool) -> None:
        if (watched := self._watched.get(trouble_of(asked.event))) is None:
            return
        if asked.event.uid >= watched.latest.event.uid:
            watched.latest, watched.due_at = asked, None
        if silenced:
            watched.due_at = self._goes_out_at(watched.latest, now)

    def _goes_out_at(self, asked: Asked, now: datetime) -> datetime | None:
        event, fate = asked.event, asked.fate
        if fate.alert_id and event.silenced and not (fate.unsilenced_at and fate.unsilenced_at <= now):
            # It really was withheld, and its silence may have been deleted since.
            return fate.unsilenced_at
        end = self._trial.silences.covered_until(event, now) or now
        return None if any(at and at < end for at in (fate.ended_at, fate.taken_at)) else end


def trouble_of(event: Event) -> object:
    return (event.source, event.subject) if event.subject else alert_key(event)
