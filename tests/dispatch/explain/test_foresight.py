"""What Explain predicts is what the pipeline then writes."""

from collections import Counter
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone
from hypothesis import Phase, given, settings

from apps.delivery.models import Line
from apps.dispatch.explain.question import Question, made_up
from apps.dispatch.explain.services import Asker, explain
from apps.dispatch.pipeline import ingest
from apps.dispatch.pipeline.draft import place_of
from apps.events.models import Event
from apps.rules.models import Escalation
from tests.dispatch.explain.worlds import build, populate, stories, worlds
from tests.support.rules import catch_up


def test_what_is_foreseen_comes_true_and_a_past_event_is_explained_alike(workspace, clock):
    owner, start, seen = populate(workspace), timezone.now(), set()

    # Shrinking a world takes minutes.
    @settings(max_examples=60, phases=[Phase.generate])
    @given(worlds, stories())
    def check(world, story):
        clock.move_to(start, tick=False)
        with transaction.atomic():
            build(world, workspace, owner)
            for minutes, event in story:
                pass_time(clock, timezone.now() + timedelta(minutes=minutes, milliseconds=1))
                seen.update(compare(Asker.enter(owner, workspace), made_up(event), clock))
            transaction.set_rollback(True)

    check()
    assert seen >= {"cooldown", "merged", "silenced", "quiet_hours", "duplicate", "opted_out", "ceiling"}
    assert seen >= {"condition", "outside_window", "filter", "escalation", "held", "follows"}


def compare(asker, incoming, clock):
    """Explain the event, publish it, and run it to its end on the side. Returns what happened."""
    now, foreseen = timezone.now(), explain(asker, Question(incoming))
    uid = UUID(ingest(asker.member.workspace, [incoming])[0].uid)
    with transaction.atomic():
        pass_time(clock, now + timedelta(days=7))
        assert written(Event.objects.get(uid=uid)) == predicted(foreseen)
        transaction.set_rollback(True)
    clock.move_to(now, tick=False)
    assert predicted(explain(asker, Question(uid, now))) == predicted(foreseen)
    return kinds_in(foreseen)


def pass_time(clock, until):
    """Stop at each moment at which a worker would find something due."""
    while True:
        held = Line.objects.filter(outcome="held", reason="").values_list("due_at", flat=True)
        clock.move_to(min([until, *held, *Escalation.objects.values_list("due_at", flat=True)]), tick=False)
        catch_up()
        if timezone.now() >= until:
            return


def predicted(answer):
    # No event stores the decisions of policies that it does not reach.
    unreached = ("other_event", "private")
    decisions = [
        one for one in answer.decisions if one["policy"] == "catalog" or one["reason"] not in unreached
    ]
    return summed_up(answer.lines, lambda line: line.due_at, answer.items, decisions)


def written(event):
    def leaves_at(line):
        return None if line.outcome == "skipped" else line.due_at or line.settled_at or line.created_at

    return summed_up(event.lines.all(), leaves_at, event.items.all(), event.decisions)


def summed_up(lines, time_of, items, decisions):
    return (
        Counter(
            (one.policy, one.name, one.channel_name, *place_of(one), one.reason, time_of(one))
            for one in lines
        ),
        Counter((one.recipient_id, one.created_at, one.level, one.escalation, one.unread) for one in items),
        decisions,
    )


def kinds_in(answer):
    for line in answer.lines:
        yield from (line.reason, line.outcome, line.escalation and "escalation", line.follows and "follows")
    yield from (decision["reason"] for decision in answer.decisions)
