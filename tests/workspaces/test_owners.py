from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from tests.support.accounts import notices, refusal
from tests.support.people import API, add_member, client_of

STEPS_DOWN = [("patch", {"role": "admin"}), ("patch", {"active": False}), ("delete", None)]


@pytest.mark.parametrize(("method", "body"), STEPS_DOWN)
def test_the_last_active_owner_stays(workspace, as_admin, method, body):
    add_member(workspace, "away", role="owner", active=False)
    assert refusal(getattr(as_admin, method)(f"{API}/members/ada", body)) == (409, "last_owner")


@pytest.mark.parametrize(("method", "body"), STEPS_DOWN)
def test_only_an_owner_unmakes_an_owner(workspace, admin, method, body):
    deputy = client_of(add_member(workspace, "dev", role="admin"))
    assert getattr(deputy, method)(f"{API}/members/ada", body).status_code == 403


def test_only_an_owner_makes_an_owner(workspace):
    deputy = client_of(add_member(workspace, "dev", role="admin"))
    assert deputy.patch(f"{API}/members/dev", {"role": "owner"}).status_code == 403
    assert deputy.post(f"{API}/members", {"username": "noor", "role": "owner"}).status_code == 403


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(("method", "body"), STEPS_DOWN)
def test_of_two_owners_who_step_down_at_once_one_stays(workspace, admin, method, body):
    together = Barrier(2, timeout=10)

    def step_down(person):
        together.wait()
        try:
            return getattr(client_of(person), method)(f"{API}/members/{person.username}", body).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        statuses = sorted(pool.map(step_down, [admin, add_member(workspace, "bo", role="owner")]))
    assert statuses in ([200, 409], [204, 409])
    assert workspace.members.filter(role="owner", active=True).count() == 1


def test_a_change_of_role_is_announced_and_so_is_a_lone_owner(workspace, as_admin):
    add_member(workspace, "bo", role="owner")
    as_admin.patch(f"{API}/members/bo", {"role": "member"})
    change = {"username": "bo", "old": "owner", "new": "member", "by": "ada"}
    assert [notice["data"] for notice in notices("security.role_changed")] == [change]
    assert [notice["to"] for notice in notices("account.role_changed")] == ["bo"]
    assert [notice["data"] for notice in notices("security.last_owner")] == [{"username": "ada"}]
