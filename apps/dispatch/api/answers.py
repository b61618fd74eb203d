"""What a sender is told. Built by hand: a serializer would cost more than taking the events in."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from rest_framework.response import Response

from apps.events.incoming import Result, Status


def answer(results: Sequence[Result], ignored_fields: Sequence[str] = ()) -> Response:
    counts = Counter(result.status for result in results)
    rows = [_row(result) for result in results]
    body: dict[str, Any] = {
        "accepted": counts[Status.ACCEPTED],
        "duplicates": counts[Status.DUPLICATE],
        "rejected": counts[Status.REJECTED],
        "results": rows,
    }
    if ignored_fields:
        body["ignored_fields"] = ignored_fields
    if rows and counts[Status.REJECTED] == len(rows):
        distinct = dict.fromkeys(problem for result in results for problem in result.errors)
        return Response({"errors": [asdict(problem) for problem in distinct], **body}, status=400)
    return Response(body, status=202)


def _row(result: Result) -> dict[str, Any]:
    return {
        "status": result.status,
        "uid": result.uid,
        "merged": result.merged,
        "items": result.items,
        "lines": result.lines,
        "errors": [asdict(problem) for problem in result.errors],
    }
