"""notifyhub's own format: one event, or an array of them."""

from apps.base import documents
from apps.intake import values
from apps.intake.fields import field_named, read_event
from apps.intake.submissions import Post, Publisher, Submission

_MOST_IGNORED = 20


def read(post: Post, publisher: Publisher) -> Submission:
    document = documents.parse(post.body)
    events = post.read_each(_listed(document), lambda event: read_event(event, publisher.source))
    return Submission(events, ignored_fields(document))


def ignored_fields(document: object) -> list[str]:
    """The keys that are no field of an event, so that the sender can be told of a misspelling."""
    keys = {key for event in _listed(document) if isinstance(event, dict) for key in event}
    unknown = sorted(key for key in keys if not field_named(key))
    return [documents.storable(key[: values.NAME_LENGTH]) for key in unknown[:_MOST_IGNORED]]


def _listed(document: object) -> list[object]:
    return document if isinstance(document, list) else [document]
