from django.db import OperationalError, connection

from tests.support.accounts import refusal
from tests.support.people import API


def test_a_wrong_method_is_a_405_that_lists_the_right_ones(as_admin):
    answer = as_admin.post(f"{API}/audit", {})
    assert (refusal(answer), "GET" in answer["Allow"]) == ((405, "method_not_allowed"), True)


def test_a_body_past_the_limit_is_a_413_that_names_it(as_admin):
    answer = as_admin.post(f"{API}/keys", b" " * (10 * 2**20 + 1), content_type="application/json")
    assert (refusal(answer), "10 MB" in answer.text) == ((413, "too_large"), True)


def test_a_database_that_does_not_answer_is_a_503_that_says_when_to_retry(as_admin):
    def locked(*_):
        raise OperationalError("database is locked")

    with connection.execute_wrapper(locked):
        answer = as_admin.get("/api/me")
    assert (refusal(answer), answer["Retry-After"]) == ((503, "unavailable"), "5")


def test_an_unknown_host_name_is_refused_with_the_setting_to_change(as_admin, settings):
    settings.ALLOWED_HOSTS = ["localhost"]
    answer = as_admin.get("/api/me")
    assert (refusal(answer), "NOTIFYHUB_URL" in answer.text) == ((400, "disallowed_host"), True)
    assert as_admin.get("/api/me", HTTP_HOST="localhost").status_code == 200
