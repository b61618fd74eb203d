import pytest

from apps.workspaces.models import AuditEntry, Key, Profile
from tests.support.people import API

NAME = {"name": "new"}
PROFILE = "/api/profiles/sales"
KEY = f"{API}/keys/9000"

# The method, path and body; the status for an admin, a member and a stranger; the admin's audit entry.
CALLS = [
    ("get", "/api/me", None, (200, 200, 200), None),
    ("patch", "/api/me", {"time_zone": "Asia/Tokyo"}, (200, 200, 200), "account.update"),
    ("get", "/api/workspaces", None, (200, 200, 200), None),
    ("post", "/api/workspaces", {"slug": "new"}, (403, 403, 403), None),
    ("get", API, None, (200, 200, 404), None),
    ("patch", API, NAME, (200, 403, 404), "workspace.update"),
    ("delete", API, None, (204, 403, 404), "workspace.delete"),
    ("get", "/api/profiles", None, (200, 200, 200), None),
    ("post", "/api/profiles", NAME, (403, 403, 403), None),
    ("get", PROFILE, None, (200, 200, 200), None),
    ("patch", PROFILE, NAME, (403, 403, 403), None),
    ("delete", PROFILE, None, (403, 403, 403), None),
    ("get", f"{API}/members", None, (200, 403, 404), None),
    ("post", f"{API}/members", {"username": "noor", "role": "member"}, (201, 403, 404), "member.invite"),
    ("get", f"{API}/members/mara", None, (200, 403, 404), None),
    ("patch", f"{API}/members/mara", {"role": "admin"}, (200, 403, 404), "member.update"),
    ("delete", f"{API}/members/mara", None, (204, 403, 404), "member.remove"),
    ("get", f"{API}/keys", None, (200, 200, 404), None),
    ("post", f"{API}/keys", NAME, (201, 201, 404), "key.create"),
    ("post", f"{API}/keys", {**NAME, "source": "ci"}, (201, 403, 404), "key.create"),
    ("get", KEY, None, (200, 404, 404), None),
    ("patch", KEY, NAME, (200, 404, 404), "key.update"),
    ("delete", KEY, None, (204, 404, 404), "key.revoke"),
    ("get", f"{API}/audit", None, (200, 403, 404), None),
    ("get", f"{API}/audit/9000", None, (200, 403, 404), None),
]


@pytest.mark.parametrize("who", range(3), ids=["admin", "member", "stranger"])
@pytest.mark.parametrize("call", CALLS, ids=lambda call: f"{call[0]} {call[1]}")
def test_each_role_gets_its_answer_and_changes_are_audited(
    workspace, as_admin, as_member, as_stranger, call, who
):
    method, path, body, statuses, action = call
    Profile.objects.create(name="sales")
    Key.objects.create(pk=9000, workspace=workspace, name="ci", source="ci", digest="0")
    workspace.audit.create(pk=9000, who="ada", action="key.create", target="ci")
    answer = getattr([as_admin, as_member, as_stranger][who], method)(path, body)
    assert answer.status_code == statuses[who]
    expected = [(["ada", "mara", "ivo"][who], action)] if action and answer.status_code < 300 else []
    assert list(AuditEntry.objects.exclude(pk=9000).values_list("who", "action")) == expected


def test_the_audit_log_says_what_changed(as_admin, member):
    for _ in range(2):
        as_admin.patch(f"{API}/members/mara", {"role": "admin"})
    [entry] = as_admin.get(f"{API}/audit").json()["results"]
    assert (entry["target"], entry["changes"]) == ("mara", {"role": {"from": "member", "to": "admin"}})


def test_an_operator_owns_a_new_workspace_and_sees_no_others(as_operator, workspace):
    assert as_operator.post("/api/workspaces", {"slug": "Depot"}).status_code == 201
    assert as_operator.post("/api/workspaces", {"slug": "acme"}).status_code == 409
    assert as_operator.delete("/api/workspaces/global").status_code == 409
    listed = as_operator.get("/api/workspaces").json()["results"]
    assert [one["slug"] for one in listed] == ["global", "depot"]
    assert as_operator.delete("/api/workspaces/depot").status_code == 204


def test_an_operator_keeps_profiles_and_default_always_exists(as_operator):
    assert as_operator.post("/api/profiles", {"name": "Sales"}).json() == {"name": "sales"}
    assert as_operator.post("/api/profiles", {"name": "sales"}).status_code == 409
    assert as_operator.patch("/api/profiles/sales", {"name": "Sales"}).json() == {"name": "sales"}
    assert as_operator.patch("/api/profiles/default", NAME).status_code == 409
    assert as_operator.delete("/api/profiles/default").status_code == 409
    assert as_operator.patch(PROFILE, NAME).json() == NAME
    assert as_operator.delete("/api/profiles/new").status_code == 204
    entries = as_operator.get("/api/workspaces/global/audit").json()["results"]
    assert [entry["action"] for entry in entries] == ["profile.delete", "profile.update", "profile.create"]
