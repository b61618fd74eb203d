import base64

import pytest

from apps.dispatch.intake.cloudevents import BATCH, STRUCTURED

ENVELOPE = {"specversion": "1.0", "id": "1", "source": "/fleet", "type": "trip.delayed"}
HEADERS = {f"ce-{name}": value for name, value in ENVELOPE.items()}


def test_all_three_modes_give_the_same_event(post, stored):
    envelope = {**ENVELOPE, "subject": "trip/42", "severity": "warning", "data": {"van": 7}}
    assert post(envelope, content_type=f"{STRUCTURED}; charset=utf-8").json()["accepted"] == 1
    assert post([envelope], content_type=BATCH).json()["duplicates"] == 1
    assert post({"van": 7}, headers=HEADERS).json()["duplicates"] == 1
    (event,) = stored(name="trip.delayed", source="/fleet", subject="trip/42")
    assert (event["id"], event["level"], event["data"]) == ("1", "attention", {"van": 7})


def test_the_same_id_from_another_source_is_another_event(post):
    assert post([ENVELOPE, {**ENVELOPE, "source": "/depot"}], content_type=BATCH).json()["accepted"] == 2


@pytest.mark.parametrize(
    ("header", "subject"), [("Zo%C3%AB%20%f0%9f%9a%9a+%2541", "Zoë 🚚+%41"), ('"a \\"b\\""', 'a "b"')]
)
def test_headers_are_unquoted_and_percent_decoded_once(post, stored, header, subject):
    post(b"", headers={**HEADERS, "ce-subject": header})
    assert stored()[0]["subject"] == subject


@pytest.mark.parametrize(
    ("content_type", "content", "data"),
    [
        ("application/json", b'{"van": 7}', {"van": 7}),
        ("application/x-www-form-urlencoded", b'{"van": 7}', {"van": 7}),
        ("application/vnd.fleet+json", b"[7]", {"value": [7]}),
        ("text/plain", "Zoë".encode(), {"value": "Zoë"}),
        ("image/png", b"\x89PNG", {"base64": "iVBORw=="}),
    ],
)
def test_data_of_any_type_is_kept(post, stored, content_type, content, data):
    post(content, content_type=content_type, headers=HEADERS)
    encoded = {"id": "2", "datacontenttype": content_type, "data_base64": base64.b64encode(content).decode()}
    post({**ENVELOPE, **encoded}, content_type=STRUCTURED)
    assert [event["data"] for event in stored()] == [data, data]


def test_a_bad_cloudevent_is_rejected_alone_by_its_attribute(post):
    faults = {"id": None, "specversion": "0.3", "type": "a b", "source": "\0", "data_base64": "!"}
    answer = post([ENVELOPE, *({**ENVELOPE, k: v} for k, v in faults.items())], content_type=BATCH).json()
    assert [result["errors"][0]["attr"] for result in answer["results"][1:]] == list(faults)
    assert answer["accepted"] == 1


def test_a_header_that_is_not_utf_8_is_rejected(post):
    assert post(b"", headers={**HEADERS, "ce-id": "%C0%A0"}).json()["errors"][0]["attr"] == "id"
