"""What a request holds, in whatever format, and what its sender is told."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from apps.base import documents
from apps.base.errors import Invalid
from apps.dispatch.intake import cloudevents, native
from apps.dispatch.intake.alerts import read as read_alerts
from apps.events.incoming import Incoming, Rejected, Result, Status


class Reply(NamedTuple):
    status: int
    body: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Submission:
    events: Sequence[Incoming | Rejected]
    ignored_fields: Sequence[str] = ()

    def reply(self, results: Sequence[Result]) -> Reply:
        """Built by hand: a serializer would cost more than taking the events in."""
        counts = Counter(result.status for result in results)
        body: dict[str, Any] = {
            "accepted": counts[Status.ACCEPTED],
            "duplicates": counts[Status.DUPLICATE],
            "rejected": counts[Status.REJECTED],
            "results": [_row(result) for result in results],
        }
        if self.ignored_fields:
            body["ignored_fields"] = self.ignored_fields
        if results and counts[Status.REJECTED] == len(results):
            distinct = dict.fromkeys(problem for result in results for problem in result.errors)
            return Reply(400, {"errors": [asdict(problem) for problem in distinct], **body})
        return Reply(202, body)


def read_submission(
    headers: Mapping[str, str], body: bytes, source: str | None, *, alerts: bool
) -> Submission:
    """`source` is a source key's. With `alerts`, the body is an Alertmanager or Grafana webhook."""
    if headers.get("Content-Encoding", "identity").lower() != "identity":
        raise Invalid("A compressed body is not read. Send it without Content-Encoding.")
    if alerts:
        return Submission(read_alerts(documents.parse(body), source))
    if cloudevents.recognises(headers):
        return Submission(cloudevents.read(headers, body, source))
    document = documents.parse(body)
    return Submission(native.read(document, source), native.ignored_fields(document))


def _row(result: Result) -> dict[str, Any]:
    return {
        "status": result.status,
        "uid": result.uid,
        "merged": result.merged,
        "items": result.items,
        "lines": result.lines,
        "errors": [asdict(problem) for problem in result.errors],
    }
