"""What a request holds, in whatever format, and what its sender is told."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from apps.base import documents
from apps.base.errors import Invalid
from apps.dispatch.setup import at_version
from apps.events.incoming import Incoming, Rejected, Result, Status
from apps.intake.formats import cloudevents, native
from apps.intake.formats.alerts import read as read_alerts
from apps.intake.formats.cloudevents import ADVICE, Extensions
from apps.intake.publishing import Publisher


class Reply(NamedTuple):
    status: int
    body: dict[str, Any] | None


@dataclass(frozen=True, slots=True)
class Post:
    """A request that publishes. With `alerts`, the body is an Alertmanager or Grafana webhook."""

    slug: str
    alerts: bool
    headers: Mapping[str, str]
    body: bytes
    query: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Submission:
    events: Sequence[Incoming | Rejected]
    ignored_fields: Sequence[str] = ()
    # What this format adds to an error, by the field at fault.
    advice: Mapping[str | None, str] = field(default_factory=dict)
    # Whether a success is answered without a body.
    silent: bool = False

    def reply(self, results: Sequence[Result]) -> Reply:
        """Built by hand: a serializer would cost more than taking the events in."""
        counts = Counter(result.status for result in results)
        if self.silent and not counts[Status.REJECTED]:
            return Reply(202, None)
        results = [self._advised(result) if result.errors else result for result in results]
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

    def _advised(self, result: Result) -> Result:
        errors = [
            replace(one, detail=f"{one.detail} {self.advice[one.attr]}") if one.attr in self.advice else one
            for one in result.errors
        ]
        return replace(result, errors=tuple(errors))


def authorization_of(headers: Mapping[str, str], query: Mapping[str, Any]) -> str:
    """A sender that can set no header gives its key as `access_token`. Any header is then someone else's."""
    token = query.get("access_token")
    return f"Bearer {token}" if token else headers.get("Authorization", "")


def read_submission(post: Post, sender: Publisher) -> Submission:
    if post.headers.get("Content-Encoding", "identity").lower() != "identity":
        raise Invalid("A compressed body is not read. Send it without Content-Encoding.")
    if post.alerts:
        return Submission(read_alerts(documents.parse(post.body), sender.source))
    if cloudevents.recognises(post.headers):
        return _read_cloudevents(post, sender)
    document = documents.parse(post.body)
    return Submission(native.read(document, sender.source), native.ignored_fields(document))


def _read_cloudevents(post: Post, sender: Publisher) -> Submission:
    workspace = sender.workspace
    setup = at_version(workspace.pk, workspace.settings_version, workspace.slug)
    unwanted = re.findall(r"\w+", post.query.get("ignore", "").lower())
    extensions = Extensions(setup.facts, setup.catalog, unwanted)
    events = cloudevents.read(post.headers, post.body, sender.source, extensions)
    silent = cloudevents.wants_an_event_in_reply(post.headers)
    return Submission(events, sorted(extensions.ignored), ADVICE, silent)


def _row(result: Result) -> dict[str, Any]:
    row = {
        "status": result.status,
        "uid": result.uid,
        "merged": result.merged,
        "items": result.items,
        "lines": result.lines,
        "errors": [asdict(problem) for problem in result.errors],
    }
    return row | {"warnings": list(result.warnings)} if result.warnings else row
