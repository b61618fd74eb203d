import pytest
from django.core.management import call_command

from tests.support.people import API


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/api/no", 404),
        ("/api/me?a=%00", 400),
        (f"{API}/keys?limit=0", 400),
        (f"{API}/keys?cursor=cD14", 400),
    ],
)
def test_a_bad_url_is_refused_in_the_standard_shape(as_admin, path, status):
    answer = as_admin.get(path)
    assert (answer.status_code, set(answer.json()["errors"][0])) == (status, {"code", "detail", "attr"})


@pytest.mark.parametrize("body", ["{", "[]", "null", "[" * 5000, '{"name": "\\ud800"}'], ids=range(5))
def test_a_bad_body_is_a_400(as_admin, body):
    assert as_admin.post(f"{API}/keys", body, content_type="application/json").status_code == 400


def test_the_schema_is_open_and_has_no_warnings(client, db, tmp_path):
    call_command("spectacular", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    assert client.get("/api/docs").status_code == 200
