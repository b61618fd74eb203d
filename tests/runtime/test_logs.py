import logging

from django.urls import resolve

from notifyhub.logs import without_path


def test_a_failed_request_is_logged_by_its_route_and_not_its_path(rf):
    request = rf.get("/api/workspaces/hunter2/members")
    request.resolver_match = resolve(request.path)
    record = logging.makeLogRecord({"msg": request.path, "request": request, "status_code": 500})
    without_path(record)
    assert "hunter2" not in record.getMessage()
    assert "members" in record.getMessage()
