"""A resolve stands in its lane without a due time, until the line that told of the trouble has ended."""

from collections.abc import Sequence

from django.db import connection
from django.utils import timezone

from apps.base.wake import Work, wake
from apps.delivery.courier.work import Result
from apps.delivery.models import Line, Outcome

# One that is held meanwhile keeps its own time.
_FREE = """
    UPDATE delivery_line SET after_id = NULL, due_at = CASE outcome WHEN 'sending' THEN %s ELSE due_at END
    WHERE after_id IS NOT NULL AND after_id IN ({ids})
"""


def let_go(recorded: Sequence[Result]) -> None:
    ended = [result.claim for result in recorded if result.outcome != Outcome.SENDING]
    ids = [claim.line_id for claim in ended]
    if carriers := [claim.line_id for claim in ended if claim.carries]:
        ids += Line.objects.filter(carrier_id__in=carriers).values_list("pk", flat=True)
    if not ids:
        return
    with connection.cursor() as cursor:
        now = connection.ops.adapt_datetimefield_value(timezone.now())
        cursor.execute(_FREE.format(ids=", ".join(f"{pk:d}" for pk in ids)), [now])
        if cursor.rowcount:
            wake(Work.DELIVER)
