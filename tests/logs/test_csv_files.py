import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.base import csv_files, keyset
from apps.delivery.models import Line
from apps.events.models import Alert, Audience, Event
from tests.support.alerts import fire
from tests.support.csv_files import downloaded, rows_in
from tests.support.delivery import add_hook, post_many
from tests.support.events import post
from tests.support.people import API, add_member

COLLECTIONS = ("deliveries", "events", "alerts", "audit")


def test_a_file_has_the_fields_and_the_rows_of_its_list(workspace, as_admin, monkeypatch):
    monkeypatch.setattr(keyset, "BATCH", 2)
    for number in range(4):
        fire(workspace, f"db-{number}")
        workspace.audit.create(who="ada", action="team.create", target=str(number))
    for collection in COLLECTIONS:
        listed = as_admin.get(f"{API}/{collection}").json()["results"]
        rows = downloaded(as_admin, f"{API}/{collection}.csv")
        assert list(rows[0]) == list(listed[0])
        assert [row["id"] for row in rows] == [row["id"] for row in listed]


def test_values_come_back_whole_and_no_text_is_a_formula(workspace, as_admin):
    post(workspace, "van.late", title="=1+1", body='Zoë said "no",\r\nthen;=2', data={"van": ["ü", 7]})
    (row,) = downloaded(as_admin, f"{API}/events.csv")
    assert (row["title"], row["to"], row["private"], row["count"]) == ("'=1+1", "", "false", "1")
    assert (row["body"], json.loads(row["data"])) == (Event.objects.get().body, {"van": ["ü", 7]})


def test_every_start_of_a_formula_is_marked_and_a_cell_fits_excel():
    texts = ["=a", "+a", "-a", "@a", "\ta", "\ra", " =a", "\uff1da"]
    records = [{"text": text} for text in [*texts, "😀" * 20_000]]
    *cells, long = (
        row["text"] for row in rows_in(csv_files.download("a", ["text"], iter([records])).getvalue())
    )
    assert cells == [f"'{text}" for text in texts]
    assert long == "😀" * 16_383 + "…"


@pytest.mark.parametrize("accept", ["text/csv", "*/*", "application/json"])
def test_the_file_is_csv_and_its_errors_are_json_whatever_is_accepted(as_admin, accept):
    answer = as_admin.get(f"{API}/audit.csv", headers={"Accept": accept})
    assert answer.getvalue() == b'\xef\xbb\xbf"id","who","at","action","target","changes"\r\n'
    assert answer["Content-Disposition"] == 'attachment; filename="acme-audit.csv"'
    refused = as_admin.get(f"{API}/events.csv?since=soon", headers={"Accept": accept})
    assert (refused.status_code, refused.json()["errors"][0]["attr"]) == (400, "since")


def test_a_file_has_the_rights_of_its_list(client, as_member, as_stranger):
    for collection in COLLECTIONS:
        statuses = [
            one.get(f"{API}/{collection}.csv").status_code for one in (client, as_member, as_stranger)
        ]
        assert statuses == [401, 200 if collection == "alerts" else 403, 404]


def test_a_file_hides_what_its_list_hides(workspace, admin, member, operator, as_admin, as_member):
    personal, for_admins = fire(workspace, "mine", title="Secret"), fire(workspace, "theirs")
    for model in (Event, Alert):
        model.objects.filter(pk=personal.pk).update(audience=Audience.PERSON, to=member)
        model.objects.filter(pk=for_admins.pk).update(audience=Audience.ADMINS)
    assert b"Secret" not in as_admin.get(f"{API}/events.csv").getvalue()
    assert downloaded(as_admin, f"{API}/events.csv", {"q": "Secret"}) == []
    assert [row["subject"] for row in downloaded(as_admin, f"{API}/alerts.csv")] == ["theirs"]
    assert [row["subject"] for row in downloaded(as_member, f"{API}/alerts.csv")] == ["mine"]
    Line.objects.update(policy="preset")
    assert downloaded(as_admin, f"{API}/deliveries.csv") == []
    add_member(operator.memberships.get().workspace, "ada", role="admin")
    assert len(downloaded(as_admin, f"{API}/deliveries.csv")) == Line.objects.count() > 0


def test_writes_during_a_download_neither_repeat_nor_drop_a_row(workspace, as_admin, monkeypatch):
    monkeypatch.setattr(keyset, "BATCH", 2)
    entries = [workspace.audit.create(who="ada", action="a.b", target=target) for target in "abcde"]
    parts = as_admin.get(f"{API}/audit.csv").streaming_content
    first = next(parts)
    entries[-1].delete()
    for target in "fgh":
        workspace.audit.create(who="ada", action="a.b", target=target)
    assert [row["target"] for row in rows_in(first + b"".join(parts))] == list("edcba")


def test_more_rows_cost_no_more_queries(workspace, as_admin):
    add_hook(workspace, "http://127.0.0.1/hook")

    def queries(events):
        post_many(workspace, events)
        Line.objects.update(outcome="failed")
        with CaptureQueriesContext(connection) as captured:
            assert len(downloaded(as_admin, f"{API}/deliveries.csv")) >= events
            assert len(downloaded(as_admin, f"{API}/events.csv")) >= events
        return len(captured)

    assert queries(2) >= queries(20)
