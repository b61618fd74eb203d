"""Requests that share a commit. `test_both_ways_in.py` has what a single request is answered."""

import json

from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.dispatch.setup import current_setup
from apps.events.models import Event
from apps.intake.formats import FORMATS
from apps.intake.group_commit import store_together
from apps.intake.submissions import Post
from apps.workspaces.keys import create_personal_key, create_source_key
from apps.workspaces.models import Member, Person
from apps.workspaces.settings_version import settings_changed


def post(token, document, slug="acme"):
    body = document if isinstance(document, bytes) else json.dumps(document).encode()
    return Post(slug, FORMATS[0], {"Authorization": f"Bearer {token}"}, {}, body)


def token_of(person):
    return create_personal_key(person, person, "test")[1]


def test_each_request_of_a_group_gets_its_own_answer(workspace, admin, stranger):
    ours, theirs = create_source_key(admin, workspace, "fleet", "fleet")[1], token_of(stranger)
    replies = store_together(
        [
            post(ours, [{"name": "a", "id": "1"}, {"name": "two words"}]),
            post(theirs, {"name": "b", "id": "1"}, slug="elsewhere"),
            post(ours, {"name": "a", "id": "1"}),
            post(ours, {"title": "No name"}),
        ]
    )

    answered = [(reply.status, [row["status"] for row in reply.body["results"]]) for reply in replies]
    assert answered == [
        (202, ["accepted", "rejected"]),
        (202, ["accepted"]),
        (202, ["duplicate"]),
        (400, ["rejected"]),
    ]
    stored = Event.objects.values_list("workspace__slug", "name", "source")
    assert set(stored) == {("acme", "a", "fleet"), ("elsewhere", "b", "api")}


def test_a_refused_request_stores_nothing_and_costs_its_neighbours_nothing(admin, member, stranger):
    refused = [post(token, {"name": "no"}) for token in ("unknown", token_of(member), token_of(stranger))]
    replies = store_together([*refused, post(token_of(admin), b"{"), post(token_of(admin), {"name": "yes"})])

    assert [reply and reply.status for reply in replies] == [None, None, None, None, 202]
    assert Event.objects.get().name == "yes"


def test_a_broadcast_is_left_to_the_ordinary_view_where_it_holds_up_no_other_sender(workspace, admin):
    people = Person.objects.bulk_create(Person(username=f"member{number}") for number in range(400))
    Member.objects.bulk_create(Member(workspace=workspace, person=one, role="member") for one in people)
    settings_changed(workspace)
    assert store_together([post(token_of(admin), {"name": "task.run_completed"})]) == [None]


def test_the_fast_path_keeps_the_setup_that_the_others_use(workspace, admin):
    one = post(token_of(admin), {"name": "a"})
    setup = current_setup(workspace.pk)
    store_together([one])
    assert current_setup(workspace.pk) is setup


def test_eight_requests_together_cost_the_queries_of_one(admin):
    one = post(token_of(admin), {"name": "a"})

    def queries(posts):
        with CaptureQueriesContext(connection) as captured:
            store_together(posts)
        return len(captured)

    queries([one])
    assert queries([one] * 8) == queries([one])
