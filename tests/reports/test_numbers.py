"""The report's numbers, as the API gives them."""

from datetime import timedelta

import pytest

from apps.alerts import services
from apps.workspaces.members import remove_member
from apps.workspaces.models import Workspace
from tests.support.alerts import FIRING, act, add_paging_rule, add_pair, fire, post_resolve
from tests.support.people import API, add_member
from tests.support.rules import add_rule, people

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture
def report(as_admin):
    def report(**query):
        answer = as_admin.get(f"{API}/reports", query)
        assert answer.status_code == 200, answer.content
        return answer.json()

    return report


def test_a_report_without_alerts_has_the_last_30_days_and_no_times(report, stranger):
    fire(Workspace.objects.get(slug="elsewhere"))

    empty = report()

    assert (empty["since"], empty["until"], len(empty["days"])) == ("2026-12-14", "2027-01-12", 30)
    assert (empty["alerts"], empty["noisiest"], empty["complete_since"]) == (0, [], None)
    assert empty["time_to_resolve"] == {"alerts": 0, "median_seconds": None, "p90_seconds": None}


def test_alerts_fall_on_the_days_of_the_readers_zone_also_when_its_clocks_change(
    workspace, admin, report, clock
):
    admin.time_zone = "Europe/Berlin"
    # There, 28 March lasts from 23:00 to 22:00 in UTC.
    times = ("26T22:59:59", "26T23:00:00", "27T22:59:59", "27T23:00:00", "28T21:59:59", "28T22:00:00")
    for time in (*times, "29T22:00:00"):
        clock.move_to(f"2027-03-{time}Z", tick=False)
        fire(workspace, time, level="urgent" if time == times[-1] else "info")

    days = report(since="2027-03-27", until="2027-03-29")["days"]

    assert [(one["day"], one["alerts"]) for one in days] == [
        ("2027-03-27", 2),
        ("2027-03-28", 2),
        ("2027-03-29", 1),
    ]
    assert days[-1]["levels"] == {"info": 0, "attention": 0, "urgent": 1}


def test_the_times_are_the_median_and_the_90th_percentile(workspace, report, clock):
    for number in range(10):
        fire(workspace, f"db-{number}")
    for number in range(10):
        clock.shift(timedelta(minutes=1 if number < 9 else 600))
        post_resolve(workspace, f"db-{number}")

    assert report()["time_to_resolve"] == {"alerts": 10, "median_seconds": 330, "p90_seconds": 540}


def test_the_time_to_acknowledge_is_to_the_first_holder_whatever_follows(workspace, admin, report, clock):
    alert = fire(workspace)
    fire(workspace, "never-taken")
    for service in (services.acknowledge, services.give_back, services.acknowledge):
        clock.shift(timedelta(seconds=90))
        act(service, admin, alert)
    clock.shift(timedelta(seconds=90))

    assert fire(workspace).state == "open"
    assert report()["time_to_acknowledge"] == {"alerts": 1, "median_seconds": 90, "p90_seconds": 90}


def test_an_alert_that_expired_or_is_still_open_does_not_pass_for_resolved(workspace, admin, report, after):
    fire(workspace, "forgotten")
    after(days=31)
    by_hand = fire(workspace, "by-hand")
    fire(workspace, "open")
    after(minutes=2)
    act(services.resolve, admin, by_hand)

    numbers = report(days=90)

    assert [numbers[name] for name in ("alerts", "resolved", "expired", "unresolved")] == [3, 1, 1, 1]
    assert numbers["time_to_resolve"] == {"alerts": 1, "median_seconds": 120, "p90_seconds": 120}


def test_the_noisiest_troubles_are_those_that_fired_most(workspace, admin, report, after):
    fire(workspace, "once")
    act(services.acknowledge, admin, fire(workspace, "comes-back"))
    post_resolve(workspace, "comes-back")
    after(hours=1)
    fire(workspace, "comes-back", title="Full again")
    for _ in range(3):
        fire(workspace, "repeats")

    columns = ("subject", "title", "firings", "alerts", "acknowledged")
    assert [[one[name] for name in columns] for one in report()["noisiest"]] == [
        ["repeats", "Disk is full", 3, 1, 0],
        ["comes-back", "Full again", 2, 2, 1],
        ["once", "Disk is full", 1, 1, 0],
    ]


def test_a_personal_alert_is_counted_and_never_named(workspace, member, report):
    add_pair(workspace, "person")
    assert fire(workspace, "secret", name="door.open", title="secret", to="mara").private

    assert report()["alerts"] == 1
    assert "secret" not in str(report())


def test_night_is_that_of_the_person_who_was_paged_and_one_who_has_left_keeps_their_row(
    workspace, admin, member, report, clock
):
    ravi = add_member(workspace, "ravi", time_zone="Asia/Kolkata")
    add_rule(workspace, event=FIRING, recipients=people(member, ravi))
    # Ravi's night lasts from 16:30 to 01:30 in UTC, and Mara's from 22:00 to 07:00.
    for time in ("13T00:00:00", "13T01:30:00", "13T06:59:59", "13T07:00:00", "13T16:30:00", "13T22:00:00"):
        clock.move_to(f"2027-01-{time}Z", tick=False)
        fire(workspace, time)
    remove_member(admin, ravi.memberships.get())

    numbers = report(days=1)

    assert numbers["people"] == [
        {"person": "mara", "time_zone": "UTC", "active": True, "pages": 6, "night_pages": 4},
        {"person": "ravi", "time_zone": "Asia/Kolkata", "active": False, "pages": 6, "night_pages": 3},
    ]
    assert [(one["pages"], one["night_pages"]) for one in (numbers, *numbers["days"])] == [(12, 7)] * 2


def test_a_page_belongs_to_the_day_on_which_it_went_and_not_to_that_of_its_alert(
    workspace, admin, member, report, after
):
    add_paging_rule(workspace, [member], [admin])
    after(hours=13, minutes=58)
    fire(workspace)
    after(minutes=5)

    today = report(days=1)

    assert (today["alerts"], [one["person"] for one in today["people"]]) == (0, ["ada"])


def test_it_says_when_the_period_reaches_back_past_what_is_kept(report):
    assert report(days=90)["complete_since"] is None
    assert report(days=91)["complete_since"] == "2026-10-14T10:00:00Z"


def test_a_period_ends_today_at_the_latest_and_may_count_back_from_its_last_day(report):
    assert report(since=" 2027-01-01 ", until="9999-12-31")["until"] == "2027-01-12"
    assert report(until="2027-01-07", days=7)["since"] == "2027-01-01"


def test_a_bad_period_is_refused_with_its_field(as_admin):
    fields = {
        "days=0": "days",
        "days=367": "days",
        "days=7&since=2027-01-01": "days",
        "since=last+week": "since",
        "since=2027-02-30": "since",
        "until=0001-01-01": "until",
        "since=9999-12-31": "since",
        "since=2026-01-11": "since",
        "since=2027-01-05&until=2027-01-04": "until",
    }

    answers = {query: as_admin.get(f"{API}/reports?{query}").json() for query in fields}

    assert {query: answer["errors"][0]["attr"] for query, answer in answers.items()} == fields


def test_only_the_workspaces_admins_get_it(as_member, as_stranger):
    assert [one.get(f"{API}/reports").status_code for one in (as_member, as_stranger)] == [403, 404]
