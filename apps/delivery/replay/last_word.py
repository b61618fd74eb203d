"""A replay leaves each place with a true last word about each trouble.

Replayed lines take their old turns in their thread (`ordering/threads.py`), so those that wait keep their
order. What has arrived since cannot be taken back, and a line that was never written cannot wait. So the
whole thread is read as a story, and the replay is amended:

    A replayed      If                                            Then
    start           its alert's end has arrived, or has no line   a new line tells the end after it
    start           its alert has expired, or the end cannot go   it is left out
    start           a newer alert's start has arrived             it is left out
    start           news of who has the alert has arrived         a new line tells that news again
    end             the trouble has come back, and lasts          it is left out
    news            it is no longer so                            it is left out
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import OuterRef, Subquery
from django.db.models.functions import Coalesce

from apps.base import bulk
from apps.delivery.models import WAITING, Line, Outcome, Word
from apps.delivery.models.line import PERSONAL_LANES
from apps.delivery.replay.verdicts import Obstacle, Resend
from apps.events.models import AlertState, News
from apps.events.planning import DEDUPLICATED
from apps.events.reasons import Reason

RETURNED = Obstacle.for_good(Reason.RETURNED)
RESOLVED = Obstacle.for_good(Reason.RESOLVED)
SUPERSEDED = Obstacle.for_good(Reason.SUPERSEDED)

Verdicts = dict[int, Resend | Obstacle]


@dataclass(frozen=True, slots=True)
class Said:
    """A line of a thread, and how its alert stands now. A resolve that found nothing open has no alert."""

    pk: int
    word: str
    outcome: str
    reason: str
    policy: str
    recipient_id: int | None
    created_at: datetime
    # These two are its lead line's, if it is in a bundle.
    lane: str
    token: int | None
    event_name: str
    alert_id: UUID | None
    state: str | None
    end_uid: UUID | None
    holder_id: int | None
    taken_at: datetime | None

    @property
    def is_over(self) -> bool:
        return self.state == AlertState.RESOLVED

    @property
    def has_arrived(self) -> bool:
        """A line that a worker is sending counts too, because nothing can get ahead of it any more."""
        return self.outcome == Outcome.DELIVERED or self.token is not None

    @property
    def is_still_so(self) -> bool:
        """For news, whether the alert is still in the hands that it names."""
        if self.event_name in (News.GIVEN_BACK, News.CAME_ON_CALL):
            return self.state == AlertState.OPEN
        since_taken = self.taken_at is not None and self.created_at >= self.taken_at
        return (
            self.state == AlertState.ACKNOWLEDGED
            and since_taken
            and self.recipient_id in (None, self.holder_id)
        )


@dataclass(frozen=True, slots=True)
class Addition:
    """A line that the replay writes, to follow a start."""

    # The line to copy. With `end_uid` that is the start, and the copy tells of this resolve instead.
    like: int
    end_uid: UUID | None
    # The start that it follows, and the lane in which that goes.
    start_id: int
    lane: str
    # The lines of later alerts that go too, and must not overtake it.
    ahead_of: Sequence[int] = ()


def read_threads(threads: Collection[int]) -> list[list[Said]]:
    lead = Line.objects.filter(pk=OuterRef("lead_id"))
    own = ("pk", "word", "outcome", "reason", "policy", "recipient", "created_at")
    of_message = (Coalesce(Subquery(lead.values(name)), name) for name in ("lane", "token"))
    of_alert = ("id", "state", "end_uid", "acknowledged_by", "acknowledged_at")
    columns: Any = (*own, *of_message, "event__name", *(f"event__alert__{name}" for name in of_alert))
    found = defaultdict(list)
    for some in bulk.slices(list(threads)):
        for thread, *row in Line.objects.filter(thread__in=some).values_list("thread", *columns):
            found[thread].append(Said(*row))
    return [sorted(lines, key=lambda line: line.pk) for lines in found.values()]


def partners(thread: Sequence[Said], verdicts: Verdicts) -> Iterator[int]:
    """The ids of the lines to replay with those that go, if they are stopped too.

    These are the rest of an alert that is over, and all that comes later and says something else.
    """
    going = [line for line in thread if isinstance(verdicts.get(line.pk), Resend)]
    if not going:
        return
    first, ended = going[0], {line.alert_id for line in going if line.is_over}
    for line in thread:
        says_more = line.pk > first.pk and (line.word, line.alert_id) != (first.word, first.alert_id)
        if (says_more or line.alert_id in ended) and line.pk not in verdicts and not line.has_arrived:
            yield line.pk


def amend(thread: Sequence[Said], verdicts: Verdicts) -> list[Addition]:
    """Give an obstacle to each line that would leave a false last word, and return the lines to add."""
    ways = (verdicts.get(line.pk) for line in thread)
    lanes = {lane for way in ways if isinstance(way, Resend) for lane in way.lanes}
    # Each of a person's devices and contacts has its own story. A line without a lane stands for them all.
    devices = sorted(lane for lane in lanes if lane.startswith(PERSONAL_LANES))
    stories = [[line for line in thread if line.lane in ("", lane)] for lane in devices] or [list(thread)]
    return [
        addition
        for lines, device in zip(stories, devices or [""], strict=True)
        for addition in _Story(lines, verdicts, device).amend()
    ]


@dataclass(frozen=True, slots=True)
class _Story:
    """What one receiver has heard of one trouble, and is about to hear."""

    lines: Sequence[Said]
    verdicts: Verdicts
    device: str

    def amend(self) -> list[Addition]:
        self._leave_out_old_news()
        expired = (line for line in self._going(Word.START) if line.is_over and line.end_uid is None)
        self._leave_out(expired, RESOLVED)
        starts = [line for line in self.lines if line.word == Word.START and self._counts(line)]
        if not starts:
            return []
        if starts[-1].is_over or self._after(starts[-1], Word.END):
            last_of_alert = {line.alert_id: line for line in self._going(Word.START)}
            return [end for start in last_of_alert.values() for end in self._end_after(start)]
        self._leave_out_old_alerts(starts)
        return self._news_again()

    def _leave_out_old_news(self) -> None:
        latest = max((line.pk for line in self.lines if self._counts(line)), default=0)
        for line in self._going(Word.NEWS):
            if line.is_over or line.pk < latest or not line.is_still_so:
                self._leave_out([line], RESOLVED if line.is_over else SUPERSEDED)

    def _leave_out_old_alerts(self, starts: Sequence[Said]) -> None:
        """The trouble lasts. Routes and presets still get all that can go in order."""
        arrived = max((line.pk for line in starts if line.has_arrived), default=0)
        ends = self._going(Word.END)
        self._leave_out((one for one in ends if one.pk < arrived or one.policy in DEDUPLICATED), RETURNED)
        self._leave_out(
            (one for one in self._going(Word.START) if one.pk < arrived and one.is_over), RESOLVED
        )

    def _news_again(self) -> list[Addition]:
        starts, last = self._going(Word.START), [line for line in self.lines if self._counts(line)][-1]
        if starts and last.word == Word.NEWS and last.has_arrived and last.is_still_so:
            return [self._addition(last, starts[-1])]
        return []

    def _end_after(self, start: Said) -> list[Addition]:
        later = self._after(start, Word.END)
        own = [line for line in later if line.alert_id == start.alert_id]
        starts = [line for line in self._going(Word.START) if line.alert_id == start.alert_id]
        if not own and start.is_over and (told := [one for one in starts if one.policy in DEDUPLICATED]):
            return [self._addition(told[-1], start, start.end_uid)]
        # A route or a preset that matches no resolve has no end at all, and gets none now.
        ends = own or later
        if not ends or any(self._will_follow(line, start) for line in ends):
            return []
        if said := [line for line in ends if self._counts(line) or line.reason == Reason.RETURNED]:
            return [self._addition(said[-1], start)]
        obstacle = self.verdicts.get(ends[-1].pk)
        self._leave_out(starts, obstacle if isinstance(obstacle, Obstacle) else RESOLVED)
        return []

    def _will_follow(self, end: Said, start: Said) -> bool:
        """A start that joins an automation's next run cannot get ahead of a run that has begun."""
        way, starts_way = self._way(end), self._way(start)
        if starts_way and starts_way.batches:
            return way.batches if way else end.outcome == Outcome.BATCHING
        return self._is_coming(end)

    def _addition(self, like: Said, start: Said, end_uid: UUID | None = None) -> Addition:
        way = self._way(start)
        assert way is not None
        later = [line for line in self._after(start, Word.START) if line.alert_id != start.alert_id]
        ahead_of = [line.pk for line in later if self._is_coming(line)]
        return Addition(like.pk, end_uid, start.pk, self.device or way.lanes[0], ahead_of)

    def _leave_out(self, lines: Iterable[Said], obstacle: Obstacle) -> None:
        """A line that waits for a retry goes in any case, and has kept its position."""
        self.verdicts.update({line.pk: obstacle for line in lines if line.outcome != Outcome.SENDING})

    def _way(self, line: Said) -> Resend | None:
        verdict = self.verdicts.get(line.pk)
        return verdict if isinstance(verdict, Resend) else None

    def _going(self, word: Word) -> list[Said]:
        return [line for line in self.lines if line.word == word and self._way(line)]

    def _after(self, earlier: Said, word: Word) -> list[Said]:
        return [line for line in self.lines if line.word == word and line.pk > earlier.pk]

    def _is_coming(self, line: Said) -> bool:
        return bool(self._way(line)) or (line.outcome in WAITING and not line.has_arrived)

    def _counts(self, line: Said) -> bool:
        return line.has_arrived or self._is_coming(line)
