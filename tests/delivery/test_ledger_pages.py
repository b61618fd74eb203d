from datetime import UTC, date, datetime

import pytest
from django.utils import timezone

from apps.delivery import ledger, transitions
from apps.delivery.models import Line
from apps.delivery.pages.chart import DayChart, Series
from tests.support.delivery import add_hook, lines_on, post_many
from tests.support.events import post
from tests.support.pages import SETTINGS, queries_for, visitor

LOG = f"{SETTINGS}/deliveries"


@pytest.fixture
def failed(workspace, admin):
    add_hook(workspace, "http://127.0.0.1/hook")
    post(workspace, "van.late", title="Van <b>7</b>")
    (line,) = lines_on("ops")
    transitions.end(line, "failed", timezone.now())
    attempt = {"duration_seconds": 0.25, "result": "rejected", "status": 400, "detail": "<i>no</i>"}
    line.attempts, line.history = 1, [{"at": "2026-01-01T10:00:00Z", **attempt}]
    line.save()
    return line


def test_the_log_offers_to_replay_a_failed_line(admin, failed):
    client = visitor(admin)
    assert f"{LOG}/{failed.pk}/replay" in client.get(f"{LOG}?outcome=failed").text
    client.post(f"{LOG}/{failed.pk}/replay")
    assert lines_on("ops")[0].outcome == "sending"


def test_a_line_shows_its_attempts_as_text(admin, failed):
    text = visitor(admin).get(f"{LOG}/{failed.pk}").text
    assert "250 ms" in text
    assert "answered 400: &lt;i&gt;no" in text
    assert "<b>7" not in text


def test_only_the_workspaces_admins_reach_a_line(member, stranger, failed):
    assert visitor(member).post(f"{LOG}/{failed.pk}/replay").status_code == 403
    assert visitor(stranger).get(f"/settings/elsewhere/deliveries/{failed.pk}").status_code == 404
    assert visitor(stranger).get(f"/settings/elsewhere/events/{failed.event_id}").status_code == 404


def test_the_filters_narrow_the_log(workspace, admin, failed):
    post(workspace, "van.early")
    client = visitor(admin)
    for query in ("outcome=failed&policy=catalog", f"channel=ops&event={failed.event_id}"):
        assert client.get(f"{LOG}?{query}").context["list"].result_list == [failed]
    for query in ("policy=rule", "channel=gone", "outcome=lost"):
        assert client.get(f"{LOG}?{query}").context["rows"] == []
    assert "no event&#x27;s uid" in client.get(f"{LOG}?event=7").text


@pytest.mark.parametrize("path", ["overview", "deliveries", "events"])
def test_more_rows_take_no_more_queries(workspace, admin, failed, path):
    client = visitor(admin)
    before = queries_for(client, f"{SETTINGS}/{path}")
    post_many(workspace, 5)
    assert queries_for(client, f"{SETTINGS}/{path}") == before


def test_a_day_is_the_readers_own(workspace, failed):
    Line.objects.update(created_at=datetime(2026, 3, 1, 23, tzinfo=UTC))
    with timezone.override("Asia/Tokyo"):
        assert [ledger.outcomes_on(workspace, date(2026, 3, day))["failed"] for day in (1, 2)] == [0, 1]


def test_one_failure_among_a_million_is_drawn():
    series = [Series("Delivered", "good"), Series("Failed", "bad")]
    (column,) = DayChart("Days", series, {date(2026, 3, 1): [999_999, 1]}).columns()
    assert [bar.height for bar in column.bars] == [160, 2]
