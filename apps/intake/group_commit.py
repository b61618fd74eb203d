"""Requests that arrive together are stored together: one check per key, one pipeline run, one commit."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import cache
from itertools import islice

from django.db import transaction
from rest_framework.exceptions import AuthenticationFailed

from apps.base.errors import Refusal
from apps.dispatch import pipeline
from apps.intake.publishing import Publisher, publisher
from apps.intake.submissions import Post, Reply, Submission, authorization_of, read_submission
from apps.workspaces.authentication import key_in
from apps.workspaces.models import Workspace


def take_together(posts: Sequence[Post]) -> list[Reply | None]:
    """A reply for each post, or None for one that the API's own view must refuse, or store in parts."""
    replies: dict[int, Reply] = {}
    by_workspace = _admit(posts)
    # One workspace's events have their own transaction, and another around it would cost two statements.
    with transaction.atomic() if len(by_workspace) > 1 else nullcontext():
        for workspace in sorted(by_workspace, key=lambda one: one.pk):
            replies |= _store(workspace, by_workspace[workspace])
    return [replies.get(position) for position in range(len(posts))]


def _store(workspace: Workspace, submissions: Mapping[int, Submission]) -> dict[int, Reply]:
    events = [event for submission in submissions.values() for event in submission.events]
    if (results := pipeline.ingest_whole(workspace, events)) is None:
        return {}
    rest = iter(results)
    return {place: one.reply(list(islice(rest, len(one.events)))) for place, one in submissions.items()}


def _admit(posts: Sequence[Post]) -> dict[Workspace, dict[int, Submission]]:
    admitted: dict[Workspace, dict[int, Submission]] = defaultdict(dict)
    publisher_of = cache(_publisher)
    for position, post in enumerate(posts):
        try:
            sender = publisher_of(authorization_of(post.headers, post.query), post.slug)
            submission = read_submission(post, sender)
        except (Refusal, AuthenticationFailed):
            continue
        admitted[sender.workspace][position] = submission
    return admitted


def _publisher(authorization: str, slug: str) -> Publisher:
    key = key_in(authorization)
    return publisher(key.person or key, slug)
