from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from apps.base import documents
from apps.delivery.models import Line
from apps.explain import schema
from apps.explain.answer import MADE_UP, Answer, Stored
from apps.explain.question import BadEvent, Question
from apps.explain.services import Asker, explain
from apps.inbox.models import Item
from apps.intake.api import LeaveUnread, read_body
from apps.intake.formats.native import ignored_fields
from apps.workspaces.api.base import WorkspaceViewSet


class ExplainViewSet(WorkspaceViewSet):
    open_to_members = True
    # The event in the body is read as intake reads it, which mends what a setting's parser refuses.
    parser_classes = [LeaveUnread]

    @schema.explains
    def create(self, request: Request, slug: str) -> Response:
        """Nothing is written or sent. A member gets only what concerns themselves."""
        document = documents.parse(read_body(request))
        try:
            answer = explain(Asker.enter(self.person, self.workspace), Question.read(document))
        except BadEvent as rejection:
            return Response({"errors": [asdict(problem) for problem in rejection.problems]}, 400)
        ignored = ignored_fields(document.get("event"))
        return Response(_body(answer) | ({"ignored_fields": ignored} if ignored else {}))


def _body(answer: Answer) -> dict[str, Any]:
    """Built by hand: for a large audience, a serializer would cost more than the answer."""
    return {
        "at": _in_utc(answer.at),
        "deliveries": [_line(line, answer) for line in answer.lines],
        "items": [_item(item, answer) for item in answer.items],
        "decisions": [_decision(decision, answer) for decision in answer.decisions],
    }


def _line(line: Line, answer: Answer) -> dict[str, Any]:
    return {
        "id": None,
        "event": None if line.event_id == MADE_UP else str(line.event_id),
        "policy": line.policy,
        "name": line.name,
        "channel": line.channel_name,
        "recipient": answer.username(line.recipient_id) or line.address or None,
        "outcome": line.outcome,
        "reason": line.reason or None,
        "detail": line.why,
        "attempts": 0,
        "due_at": line.due_at and _in_utc(line.due_at),
        "escalation": line.escalation,
    }


def _item(item: Item, answer: Answer) -> dict[str, Any]:
    recipient = answer.username(item.recipient_id)
    return {"recipient": recipient, "visible_at": _in_utc(item.created_at), "read": not item.unread}


def _decision(decision: Stored, answer: Answer) -> dict[str, Any]:
    shown = {key: decision[key] for key in ("policy", "name", "result", "reason", "detail", "channel")}
    at = datetime.fromisoformat(decision["at"]) if "at" in decision else answer.at
    return {**shown, "people": answer.usernames(decision), "at": _in_utc(at)}


def _in_utc(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")
