"""The Reports page."""

import re
from datetime import timedelta
from html import unescape

import pytest

from tests.support.alerts import FIRING, fire, post_resolve
from tests.support.rules import add_rule, people

PAGE = "/settings/acme/reports"


@pytest.fixture
def read(clock, client, admin):
    client.force_login(admin)
    return lambda address: client.get(address).getvalue().decode()


def test_the_charts_have_their_numbers_as_text_and_a_title_stays_text(workspace, member, read):
    add_rule(workspace, event=FIRING, recipients=people(member))
    fire(workspace, title="<b>Full</b>", level="urgent")

    page = read(f"{PAGE}?days=7")

    assert "Alerts by day. Urgent: 1. Attention: 0. Info: 0." in page
    assert "Pages by day. At night: 0. Daytime: 1." in page
    assert "&lt;b&gt;Full&lt;/b&gt;" in page
    assert 'aria-current="true">Last 7 days' in page


def test_a_noisy_row_leads_to_the_alerts_of_its_trouble(workspace, read):
    fire(workspace, "db/1 & #2", title="The noisy one")
    fire(workspace, "db-3", title="Another")

    link = re.search(r'<a href="([^"]+)"><bdi>The noisy one', read(PAGE))[1]

    listed = read(unescape(link))
    assert "The noisy one" in listed
    assert "Another" not in listed


def test_a_time_is_given_in_its_two_largest_units(workspace, read, clock):
    fire(workspace)
    clock.shift(timedelta(hours=2, minutes=59, seconds=30))
    post_resolve(workspace)

    assert "90% within 2\xa0h 59\xa0min<" in read(PAGE)


def test_bad_dates_stay_in_the_form_with_the_reason(read):
    page = read(f"{PAGE}?since=2027-01-05&until=2027-01-04")

    assert "The last day is before the first." in page
    assert 'value="2027-01-05"' in page
    assert "less than or equal to 366" in read(f"{PAGE}?days=1000")


def test_it_warns_of_a_period_that_is_no_longer_kept_whole(read):
    assert "past what is kept" in read(f"{PAGE}?days=120")
    assert "past what is kept" not in read(f"{PAGE}?since=&until=")


def test_the_download_has_the_alerts_of_the_period(workspace, read, clock):
    for day in (12, 13, 14):
        clock.move_to(f"2027-01-{day}T10:00:00Z", tick=False)
        fire(workspace, f"on-the-{day}th")

    link = re.search(r'href="([^"]+alerts.csv[^"]+)"', read(f"{PAGE}?since=2027-01-13&until=2027-01-13"))[1]

    assert re.findall(r"on-the-\d+th", read(unescape(link))) == ["on-the-13th"]
