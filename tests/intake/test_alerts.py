import json
from pathlib import Path

import pytest

from tests.support.people import API

ALERT = {
    "status": "firing",
    "labels": {"alertname": "VanOffline"},
    "startsAt": "2026-05-04T10:00:00.123456789Z",
    "endsAt": "0001-01-01T00:00:00Z",
    "fingerprint": "ab12",
}


def sample(name):
    return (Path(__file__).parent / "samples" / f"alertmanager-{name}.json").read_bytes()


@pytest.fixture
def alert(post):
    def alert(*alerts, **webhook):
        return post({"version": "4", "alerts": alerts, **webhook}, "events/alertmanager")

    return alert


def test_each_alert_is_one_event_by_its_own_status(post, stored):
    assert post(sample("firing"), "events/alertmanager").json()["accepted"] == 2
    later = post(sample("one-resolved"), "events/alertmanager").json()
    assert [result["status"] for result in later["results"]] == ["accepted", "duplicate"]
    sent, (event,) = json.loads(sample("one-resolved"))["alerts"][0], stored(name="alert.resolved")
    expected = {
        "source": "alertmanager",
        "title": "Disk on db-1 is over 90% full",
        "body": "Less than 5 GiB are left on /var.",
        "subject": sent["fingerprint"],
        "link": sent["generatorURL"],
        "time": sent["endsAt"],
        "level": "urgent",
        "data": {"labels": sent["labels"], "annotations": sent["annotations"]},
    }
    assert {key: event[key] for key in expected} == expected


def test_an_alert_posted_twice_is_a_duplicate_until_it_starts_anew(alert):
    results = alert(ALERT, ALERT, {**ALERT, "startsAt": "2026-05-05T10:00:00Z"}).json()["results"]
    assert [result["status"] for result in results] == ["accepted", "duplicate", "accepted"]


def test_a_sparse_alert_takes_defaults_and_drops_an_unusable_link(alert, stored):
    alert({**ALERT, "status": "resolved", "annotations": None, "generatorURL": "/graph", "fingerprint": ""})
    (event,) = stored()
    assert (event["title"], event["level"], event["link"]) == ("VanOffline", "attention", "")
    assert (event["time"], len(event["subject"])) == ("2026-05-04T10:00:00.123456Z", 16)


def test_nul_in_an_annotation_is_replaced_and_info_stays_info(alert, stored):
    alert({**ALERT, "labels": {"severity": "Info"}, "annotations": {"description": "a\0b"}})
    (event,) = stored()
    assert event["body"] == event["data"]["annotations"]["description"] == "a\ufffdb"
    assert event["level"] == "info"


def test_grafana_is_its_own_source_and_its_measurements_are_kept(alert, stored):
    alert({**ALERT, "values": {"B": 44.2}, "panelURL": ""}, version="1", orgId=1)
    (event,) = stored(source="grafana")
    assert event["data"] == {"labels": ALERT["labels"], "annotations": {}, "values": {"B": 44.2}}


def test_a_bad_alert_is_rejected_alone_in_the_webhooks_own_words(alert):
    faults = [{"status": []}, {"labels": "x"}, {"startsAt": "soon"}]
    answer = alert(*({**ALERT, **fault} for fault in faults), ALERT).json()
    named = [error["attr"] for result in answer["results"] for error in result["errors"]]
    assert (named, answer["accepted"]) == (["status", "labels", "startsAt"], 1)


def test_a_webhook_carries_any_number_of_alerts(alert):
    assert alert(*({**ALERT, "fingerprint": str(n)} for n in range(1001))).json()["accepted"] == 1001


@pytest.mark.parametrize(
    ("body", "attr"),
    [([], "alerts"), ({"alerts": [0] * 1001}, "alerts"), ({"alerts": [], "version": 9}, "version")],
)
def test_what_is_no_alert_webhook_is_refused(post, body, attr):
    response = post(body, "events/alertmanager")
    assert (response.status_code, response.json()["errors"][0]["attr"]) == (400, attr)


def test_the_webhook_s_path_says_which_methods_it_takes(as_admin):
    response = as_admin.options(f"{API}/events/alertmanager")
    assert (response.status_code, response["Allow"]) == (200, "POST, PUT, OPTIONS")
