from datetime import timedelta

import pytest

from apps.delivery import line_query
from apps.delivery.models import Line
from apps.workspaces import addresses, audit, members
from apps.workspaces.access import System
from tests.support.alerts import fire
from tests.support.csv_files import download_link, downloaded
from tests.support.events import post
from tests.support.pages import SETTINGS, visitor
from tests.support.people import API, add_member
from tests.support.rules import add_rule, people

TIMES = {"deliveries": "created_at", "events": "created_at", "alerts": "opened_at", "audit": "at"}


def listed(client, collection, field, **query):
    return [row[field] for row in client.get(f"{API}/{collection}", query).json()["results"]]


@pytest.fixture
def three_days(workspace, admin, clock):
    """Something in each log at 10:00 UTC on 12, 13 and 14 January."""
    for day in range(3):
        fire(workspace, f"db-{day}")
        audit.record(admin, workspace, "team.create", f"team-{day}")
        clock.shift(timedelta(days=1))


def test_a_span_includes_its_start_and_not_its_end(three_days, as_admin):
    for collection, field in TIMES.items():
        span = {"since": "2027-01-13T12:00:00 02:00", "until": "2027-01-14t10:00:00z"}
        assert set(listed(as_admin, collection, field, **span)) == {"2027-01-13T10:00:00Z"}, collection
        always = {"since": "0001-01-02T00:00:00Z", "until": "9999-12-31T23:59:59Z"}
        assert listed(as_admin, collection, field, **always) == listed(as_admin, collection, field)
        assert listed(as_admin, collection, field, until="1960-01-01T00:00:00Z") == []


@pytest.mark.parametrize("short_span", [2, 1000])
def test_a_span_finds_lines_whose_ids_are_out_of_order(three_days, as_admin, monkeypatch, short_span):
    monkeypatch.setattr(line_query, "_LINES_IN_A_SHORT_SPAN", short_span)
    moved = [Line.objects.latest("pk").pk, Line.objects.earliest("pk").pk]
    Line.objects.filter(pk__in=moved).update(created_at="2026-06-01T00:00:00Z")
    assert listed(as_admin, "deliveries", "id", until="2027-01-01T00:00:00Z") == [str(pk) for pk in moved]


def test_a_day_is_included_whole_and_is_the_readers_own(three_days, admin, as_admin):
    admin.time_zone = "Pacific/Kiritimati"  # Here 10:00 UTC is the start of the next day.
    admin.save()
    for collection, field in TIMES.items():
        found = listed(as_admin, collection, field, since="2027-01-14", until="2027-01-14")
        assert set(found) == {"2027-01-13T10:00:00Z"}, collection


def test_an_outsiders_number_is_found_as_people_write_it(three_days, as_admin):
    Line.objects.update(recipient=None, address="+12025550143")
    for typed in ("%2B1 (202) 555-0143", "+12025550143", "0012025550143"):
        assert as_admin.get(f"{API}/deliveries?recipient={typed}").json()["results"], typed


def test_a_bad_time_is_refused_with_its_field(as_admin):
    for bad in (
        "2027-01-13T10:00:00",
        "soon",
        "2027-02-30",
        "0001-01-01T00:00:00+14:00",
        "2020-01-01T00:00:00Z",
    ):
        answer = as_admin.get(f"{API}/deliveries", {"since": "2027-01-01T00:00:00Z", "until": bad})
        assert (answer.status_code, answer.json()["errors"][0]["attr"]) == (400, "until"), bad


def test_a_person_is_found_in_any_spelling_and_after_leaving(workspace, admin, member, as_admin):
    add_rule(workspace, "Late", "van.late", recipients=people(admin, member))
    post(workspace, "van.late")
    audit.record(member, workspace, "key.create", "Laptop")
    members.remove_member(admin, member.memberships.get())
    for name in ("MARA", " Mara@Example.com "):
        assert set(listed(as_admin, "deliveries", "recipient", recipient=name)) == {"mara"}
        assert listed(as_admin, "audit", "target", who=name) == ["Laptop"]


def test_an_outsider_keeps_their_lines_when_they_become_a_member(workspace, admin, as_admin):
    add_rule(workspace, "Late", "van.late", recipients=people(admin))
    post(workspace, "van.late")
    Line.objects.update(recipient=None, address="noor@example.com")
    assert set(listed(as_admin, "deliveries", "recipient", recipient="NOOR@example.com")) == {
        "noor@example.com"
    }
    noor = add_member(workspace, "noor")
    add_rule(workspace, "Early", "van.early", recipients=people(noor))
    post(workspace, "van.early")
    found = listed(as_admin, "deliveries", "recipient", recipient="noor@example.com")
    assert set(found) == {"noor", "noor@example.com"}


def test_an_account_of_another_workspace_looks_like_no_account(three_days, as_admin, stranger):
    for query in ("deliveries?recipient=", "audit?who="):
        for name in ("ivo", "ivo@example.com", "nobody"):
            assert as_admin.get(f"{API}/{query}{name}").json() == {"results": [], "next": None}


def test_the_audit_log_follows_a_person_through_a_new_username(workspace, as_admin):
    noor = add_member(workspace, "noor@old.example", email="noor@old.example")
    audit.record(noor, workspace, "key.create", "Before")
    addresses.confirm_as_operator(System.COMMAND_LINE, addresses.change_address(noor, "noor@new.example"))
    noor.refresh_from_db()
    audit.record(noor, workspace, "key.create", "After")
    successor = add_member(workspace, "noor@old.example", email="noor@old.example")
    audit.record(successor, workspace, "key.create", "By another")
    assert listed(as_admin, "audit", "target", who="noor@new.example", action="key.create") == [
        "After",
        "Before",
    ]


def test_a_page_and_its_file_filter_by_the_days_of_the_reader(three_days, admin):
    admin.time_zone = "Pacific/Kiritimati"  # Here 10:00 UTC is the start of the next day.
    admin.save()
    client = visitor(admin)
    for path in ("deliveries", "events", "audit"):
        page = client.get(f"{SETTINGS}/{path}", {"since": "2027-01-14", "until": "2027-01-14", "p": 1})
        rows = downloaded(client, download_link(page))
        assert {row[TIMES[path]] for row in rows} == {"2027-01-13T10:00:00Z"}
        assert len(rows) == len(page.context["rows"])


@pytest.mark.slow
def test_a_download_link_carries_the_search_and_every_filter(three_days, workspace, admin, member):
    add_rule(workspace, "Late", "van.late", recipients=people(admin, member))
    post(workspace, "van.late", title="Van 7", level="urgent")
    client = visitor(admin)
    for page, field, expected in (
        (f"{SETTINGS}/deliveries?person=Mara&policy=rule&channel=in-app", "recipient", ["mara"]),
        (f"{SETTINGS}/events?q=van+7&level=urgent", "title", ["Van 7"]),
        (f"{SETTINGS}/audit?q=TEAM-1&person=ada&action=team.create", "target", ["team-1"]),
        ("/alerts?workspace=acme&q=db-2&state=open", "subject", ["db-2"]),
    ):
        assert [row[field] for row in downloaded(client, download_link(client.get(page)))] == expected


def test_a_page_says_what_is_wrong_with_its_days_and_offers_no_file(three_days, admin):
    client = visitor(admin)
    for query, words in (
        ("since=soon", "Give a day"),
        ("since=2027-01-14&until=2027-01-13", "before the first"),
    ):
        text = client.get(f"{SETTINGS}/audit?{query}").text
        assert words in text
        assert ".csv" not in text
    assert "team-1" in client.get(f"{SETTINGS}/audit?since=0001-01-01&until=9999-12-31").text
