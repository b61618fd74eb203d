import re
from datetime import UTC, date, datetime, timedelta
from html import unescape

import pytest
from django.utils import timezone
from django.utils.html import strip_tags

from apps.schedules.models import Override
from apps.schedules.pages.weeks import Calendar
from apps.schedules.policy import fact_of
from apps.schedules.selectors import standings
from tests.support.forms import Page, form_at
from tests.support.pages import queries_for, visitor
from tests.support.people import add_member
from tests.support.schedules import add_override, add_schedule, rotation

pytestmark = pytest.mark.usefixtures("clock")

ONCALL = "/oncall?workspace=acme"


def january(day, hour=9):
    return datetime(2027, 1, day, hour, tzinfo=UTC)


@pytest.fixture
def ann(workspace):
    return add_member(workspace, "ann")


@pytest.fixture
def bob(workspace):
    return add_member(workspace, "bob")


@pytest.fixture
def weekly(workspace, ann, bob):
    """Ann has it now, and Bob from 18 January."""
    return add_schedule(workspace, rotation(ann, bob, first_handover="2027-01-11T09:00"))


def words(response):
    return " ".join(unescape(strip_tags(response.text)).split())


def link_to(client, description, page=ONCALL):
    found = re.search(f'title="{description}[^"]*"\\s+href="([^"]+)"', client.get(page).text)
    return unescape(found[1])


def form_for(client, description):
    return form_at(client, link_to(client, description), "ends_at")


def spans():
    return list(Override.objects.order_by("pk").values_list("person__username", "starts_at", "ends_at"))


def weeks_of(schedule, monday, zone):
    with timezone.override(zone):
        return list(Calendar(standings([schedule], timezone.now())[0], 0, timezone.now(), monday))


def test_a_member_sees_who_is_on_call_until_when_and_who_is_next_in_their_own_zone(workspace, weekly):
    reader = add_member(workspace, "kenji", time_zone="Asia/Tokyo")
    assert "ann is on call Until Mon 18 Jan, 18:00 Next: bob" in words(visitor(reader).get("/oncall"))


def test_a_day_on_which_the_clocks_change_says_so_and_its_bars_keep_their_places(workspace, ann, bob):
    daily = rotation(ann, bob, first_handover="2027-01-01T12:00", shift_hours=24)
    schedule = add_schedule(workspace, daily, time_zone="Europe/Berlin")
    for monday, hours in ((date(2027, 3, 22), 23), (date(2027, 10, 25), 25)):
        week = weeks_of(schedule, monday, "Europe/Berlin")[0]
        assert [day.odd_hours for day in week.days] == [""] * 6 + [str(hours)]
        assert [bar.begins for bar in week.bars] == ["", *["12:00"] * 7]
        assert week.bars[-1].width == pytest.approx(100 / 7 * 12 / hours)


def test_each_hourly_shift_and_each_gap_is_listed_under_its_day(workspace, ann, bob):
    nights = {"days": ["tue"], "start": "20:00", "end": "02:00"}
    schedule = add_schedule(workspace, rotation(ann, bob, shift_hours=1, window=nights))
    days = weeks_of(schedule, date(2027, 1, 11), "UTC")[0].days
    listed = [f"{bar.begins} {bar.name}" for bar in days[2].handovers]
    assert (len(days[1].handovers), listed) == (4, ["00:00 bob", "01:00 ann", "02:00 Nobody"])


def test_a_member_covers_a_shift_with_its_link_and_one_button(weekly, ann):
    client = visitor(ann)
    answer = form_for(client, "bob: Mon 18 Jan").send(client)
    assert spans() == [("ann", january(18), january(25))]
    assert "You are on call for Primary from Mon 18 Jan, 09:00" in words(client.get(answer.url))


@pytest.mark.slow
def test_a_member_gives_away_part_of_their_shift_and_withdraws_that(weekly, ann):
    client = visitor(ann)
    form = form_for(client, "You: Mon 11 Jan")
    assert "Choose who takes the shift" in form.send(client).text
    assert "ask an admin" in form.filled(person="bob", ends_at="2027-01-30T09:00").send(client).text
    assert "after the start" in form.filled(person="bob", ends_at="2027-01-01T09:00").send(client).text
    assert "years 1900" in form.filled(person="bob", ends_at="9999-12-31T23:59").send(client).text
    form.filled(person="bob", starts_at="2027-01-14T09:00").send(client)
    assert spans() == [("bob", january(14), january(18))]

    withdrawals = [form_at(client, ONCALL, "next") for _ in range(2)]
    withdrawals[0].send(client)
    assert spans() == []
    assert "withdrawn already" in words(client.get(withdrawals[1].send(client).url))


def test_an_admin_puts_anyone_into_a_gap(workspace, admin, ann):
    add_schedule(workspace, rotation(ann, window={"days": ["mon", "wed"], "start": "09:00", "end": "17:00"}))
    client = visitor(admin)
    form_for(client, "Nobody: Mon 11 Jan, 17:00").filled(person="ann").send(client)
    assert spans() == [("ann", timezone.now(), january(13))]


def test_a_member_is_offered_no_withdrawal_of_an_override_between_others(workspace, weekly, bob):
    add_override(weekly, bob, january(14), january(15))
    page = words(visitor(add_member(workspace, "cat")).get(ONCALL))
    assert "Coming overrides" in page
    assert "Withdraw" not in page


@pytest.mark.slow
def test_an_old_tab_takes_no_shift_that_has_changed_hands_or_is_over(workspace, weekly, ann, clock):
    client = visitor(add_member(workspace, "cat"))
    running, coming = form_for(client, "ann: Mon 11 Jan"), form_for(client, "bob: Mon 18 Jan")
    add_override(weekly, ann, january(20), january(21))
    assert "changed hands" in words(client.get(coming.send(client).url))
    clock.move_to(january(18), tick=False)
    assert "That time is over" in words(client.get(running.send(client).url))
    assert len(spans()) == 1


def test_a_shift_that_starts_in_a_repeated_hour_is_covered_to_the_microsecond(workspace, weekly, bob):
    # In Berlin this is the second 02:30 of that night.
    start = datetime(2027, 10, 31, 1, 30, 0, 250, tzinfo=UTC)
    add_override(weekly, add_member(workspace, "dan"), start, start + timedelta(hours=5))
    client = visitor(add_member(workspace, "cat", time_zone="Europe/Berlin"))
    form_at(client, link_to(client, "dan", f"{ONCALL}&week=2027-10-31"), "ends_at").send(client)
    assert spans()[1] == ("cat", start, start + timedelta(hours=5))


def test_a_shift_without_an_end_is_covered_a_week_at_a_time(workspace, ann, bob):
    schedule, client = add_schedule(workspace, rotation(ann)), visitor(bob)
    assert "ann is on call With no end in sight" in words(client.get(ONCALL))
    form_for(client, "ann: Mon 18 Jan").send(client)
    assert spans() == [("bob", january(18, 0), january(25, 0))]
    assert fact_of(schedule).on_call(january(25)) == ann.pk


@pytest.mark.slow
def test_bad_addresses_are_refused_and_a_stranger_sees_nothing(weekly, ann, stranger):
    client = visitor(ann)
    cover = link_to(client, "bob")
    for tail in ("week=9999-12-31", "week=0001-01-01", "week=%00"):
        assert client.get(f"{ONCALL}&{tail}").status_code == 400
    for tail in ("from=0001-01-01T00:00%2B14:00", "to=9999-12-31T23:59Z", "holder=x", "from="):
        assert client.get(f"{cover}&{tail}").status_code == 400
    assert client.get(f"{cover}&holder={'9' * 40}").status_code == 302
    assert [visitor(stranger).get(path).status_code for path in (ONCALL, cover)] == [404, 404]


def test_without_a_schedule_only_an_admin_is_led_to_add_one(admin, member):
    for person in (admin, member):
        links = Page(ONCALL, visitor(person).get(ONCALL).text).links
        assert ("/settings/acme/schedules/new" in links) == (person == admin)


def test_home_says_whether_one_is_on_call_and_when_next(weekly, ann, bob, member):
    now = "You are on call for Primary until Mon 18 Jan, 09:00. Your next shift starts Mon 25 Jan, 09:00"
    assert now in words(visitor(ann).get("/"))
    assert "You are not on call. Your next shift starts Mon 18 Jan, 09:00" in words(visitor(bob).get("/"))
    assert " on call" not in words(visitor(member).get("/"))


@pytest.mark.slow
def test_more_schedules_and_overrides_cost_the_pages_no_more_queries(workspace, weekly, ann, bob):
    add_override(weekly, bob, january(14), january(15))
    client = visitor(ann)
    before = [queries_for(client, path) for path in ("/", ONCALL)]
    for name in "ABC":
        add_override(add_schedule(workspace, rotation(ann), name=name), bob, january(14), january(15))
    assert [queries_for(client, path) for path in ("/", ONCALL)] == before
