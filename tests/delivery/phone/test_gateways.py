from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection

from apps.base.encryption import check_secrets, rotate_secrets
from apps.base.errors import Unavailable
from apps.delivery.gateways import delete_gateway, update_gateway
from apps.delivery.models import Contact, Gateway
from apps.delivery.models.channel import PHONE_IS_OFF
from apps.events.models import Event
from apps.workspaces.models import AuditEntry
from tests.support.delivery import add_hook, deliver
from tests.support.events import post
from tests.support.people import API
from tests.support.phone import add_gateway, add_phone, ntfy_at, sms_at
from tests.support.rules import BREAKDOWN, add_rule, ledger, people

TOKEN = "tk_s3cretT0ken"
NTFY = {"name": "ntfy", "url": f"ntfys://{TOKEN}@ntfy.example.com/{{address}}"}


def fault(answer):
    return answer.status_code, answer.json()["errors"][0]["attr"]


def test_operators_write_gateways_and_everyone_reads_their_names(as_operator, as_admin, as_member):
    made = as_operator.post("/api/gateways", NTFY).json()
    path = f"/api/gateways/{made['id']}"

    assert as_member.get("/api/gateways").json()["results"] == [made]
    assert made == {"id": made["id"], "name": "ntfy", "outsiders": False}
    refused = [as_admin.post("/api/gateways", NTFY), as_admin.patch(path, {}), as_admin.delete(path)]
    assert [answer.status_code for answer in refused] == [403] * 3
    assert as_operator.patch(path, {"name": "Pager"}).json()["name"] == "Pager"
    assert fault(as_operator.post("/api/gateways", NTFY | {"name": "pager"})) == (409, "name")
    assert fault(as_operator.patch(path, {"outsiders": True})) == (400, "outsiders")
    assert as_operator.delete(path).status_code == 204


def test_a_gateways_url_is_shown_nowhere_and_follows_the_secret_key(as_operator, settings):
    refusal = as_operator.post("/api/gateways", NTFY | {"url": f"ntfys://{TOKEN}@{{address}}/topic"})
    as_operator.post("/api/gateways", NTFY)
    with connection.cursor() as cursor:
        cursor.execute("SELECT url FROM delivery_gateway")
        assert TOKEN not in f"{cursor.fetchall()} {refusal.text} {list(AuditEntry.objects.values())}"

    old, settings.SECRET_KEY = settings.SECRET_KEY, "another key"
    with pytest.raises(Unavailable, match="gateway"):
        check_secrets()
    settings.SECRET_KEY_FALLBACKS = [old]
    rotate_secrets()
    settings.SECRET_KEY_FALLBACKS = []
    assert Gateway.objects.get().url == NTFY["url"]


def test_without_a_gateway_the_channel_is_off_and_costs_an_event_nothing(workspace, as_admin):
    def off_because():
        return next(
            one for one in as_admin.get(f"{API}/channels").json()["results"] if one["kind"] == "phone"
        )["off_because"]

    assert off_because() == PHONE_IS_OFF
    assert "phone" not in str(Event.objects.get(uid=post(workspace, "van.late").uid).decisions)
    add_gateway(NTFY["url"])
    assert off_because() == ""


def test_a_new_url_keeps_the_contacts_and_sends_their_retries_at_once(
    workspace, operator, member, receiver, make_receiver
):
    gateway, mended = add_gateway(ntfy_at(receiver)), make_receiver()
    add_phone(member, gateway)
    add_rule(workspace, channels=["phone"], recipients=people(member))
    receiver.always(503)
    post(workspace, BREAKDOWN)
    deliver()

    update_gateway(operator, gateway, url=ntfy_at(mended))
    deliver()

    assert [one.json["topic"] for one in mended.requests] == ["mara"]


def test_a_gateway_with_contacts_keeps_its_service(as_operator, member, receiver):
    gateway = add_gateway(ntfy_at(receiver))
    add_phone(member, gateway)
    assert fault(as_operator.patch(f"/api/gateways/{gateway.pk}", {"url": sms_at(receiver)})) == (409, "url")


def test_deleting_a_gateway_removes_its_contacts_and_skips_what_waits(workspace, operator, member, receiver):
    add_phone(member, gateway := add_gateway(ntfy_at(receiver)))
    add_rule(workspace, channels=["phone"], recipients=people(member))
    result = post(workspace, BREAKDOWN)

    delete_gateway(operator, gateway)
    deliver()

    assert ledger(result, channel_name="phone") == [("phone", "mara", "contact_gone")]
    assert (Contact.objects.count(), receiver.requests) == (0, [])


@pytest.fixture
def upgraded(workspace, receiver):
    """A workspace that had a team channel called phone before the built-in one came."""
    workspace.channels.filter(kind="phone").delete()
    add_hook(workspace, receiver.url, "phone")
    import_module("apps.delivery.migrations.0024_phone_channels").add_phone_channels(apps, None)


def test_a_team_channel_called_phone_keeps_its_name_and_its_work(
    upgraded, workspace, as_admin, member, receiver
):
    add_phone(member, add_gateway(ntfy_at(receiver)))
    to_team = {"name": "Team", "event": BREAKDOWN, "channels": ["phone"]}
    to_mara = to_team | {"recipients": {"people": ["mara"]}, "channels": ["personal-phone"]}

    sentences = [as_admin.post(f"{API}/rules", rule).json()["sentence"] for rule in (to_team, to_mara)]
    to_nobody = as_admin.post(f"{API}/rules", to_team | {"channels": ["personal-phone"]})
    by_rules, by_matrix = post(workspace, BREAKDOWN), post(workspace, "van.late")
    deliver()

    assert [one.partition(", ")[2] for one in sentences] == ["post to phone.", "tell mara by personal-phone."]
    assert fault(to_nobody) == (400, "recipients")
    assert {("phone", "", "delivered"), ("personal-phone", "mara", "delivered")} < set(ledger(by_rules))
    assert ("phone", "", "delivered") in ledger(by_matrix)
