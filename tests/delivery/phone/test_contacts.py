from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection

from apps.delivery.models import Contact
from apps.workspaces import passwords
from apps.workspaces.models import AuditEntry, Person
from tests.support.delivery import deliver
from tests.support.events import post
from tests.support.people import add_member, client_of
from tests.support.phone import add_gateway, add_phone, latest_code, ntfy_at
from tests.support.rules import BREAKDOWN, add_rule, ledger, people

CONTACTS = "/api/me/contacts"


@pytest.fixture
def gateway(db, receiver):
    return add_gateway(ntfy_at(receiver))


def add(client, address="maras-topic"):
    return client.post(CONTACTS, {"gateway": "NTFY", "address": address})


def confirm(client, contact, code):
    return client.post(f"{CONTACTS}/{contact['id']}/confirm", {"code": code})


def other_than(code):
    return f"{(int(code) + 1) % 10**6:06}"


def test_a_contact_gets_only_its_code_until_it_is_confirmed(gateway, workspace, member, as_member, receiver):
    add_rule(workspace, channels=["phone"], recipients=people(member))
    contact = add(as_member).json()
    code = latest_code(receiver)
    before = post(workspace, BREAKDOWN, subject="van/1")
    deliver()

    assert ledger(before, channel_name="phone") == [("phone", "mara", "no_contact")]
    assert as_member.post(f"{CONTACTS}/{contact['id']}/test").status_code == 409
    assert [one.json["topic"] for one in receiver.requests] == ["maras-topic"]
    assert code not in f"{contact} {list(Contact.objects.values_list('code_digest'))}".split()

    assert confirm(as_member, contact, f"{code[:3]} {code[3:]}").json()["confirmed"]
    after = post(workspace, BREAKDOWN, subject="van/2")
    deliver()

    assert ledger(after, channel_name="phone") == [("phone", "mara", "delivered")]
    entries = AuditEntry.objects.filter(action__startswith="contact").order_by("pk")
    assert [(one.action, one.changes) for one in entries] == [
        ("contact.add", {"gateway": "ntfy"}),
        ("contact.confirm", {"gateway": "ntfy"}),
    ]


def test_a_contact_is_its_persons_alone(gateway, as_member, as_admin, receiver):
    contact = add(as_member).json()
    assert as_admin.get(CONTACTS).json()["results"] == []
    assert confirm(as_admin, contact, latest_code(receiver)).status_code == 404
    assert as_admin.delete(f"{CONTACTS}/{contact['id']}").status_code == 404


def test_after_five_wrong_codes_only_a_new_one_works(gateway, as_member, receiver):
    contact = add(as_member).json()
    code = latest_code(receiver)

    assert {confirm(as_member, contact, other_than(code)).status_code for _ in range(5)} == {400}
    assert confirm(as_member, contact, code).status_code == 429
    assert add(as_member).json()["id"] == contact["id"]
    assert confirm(as_member, contact, latest_code(receiver)).status_code == 200


def test_a_code_expires(gateway, as_member, receiver, clock):
    contact = add(as_member).json()
    clock.shift(timedelta(minutes=10))
    assert "expired" in confirm(as_member, contact, latest_code(receiver)).text


def test_an_address_gets_few_codes_whoever_asks_and_however(gateway, as_member, as_admin, receiver, clock):
    for _ in range(3):
        as_member.delete(f"{CONTACTS}/{add(as_member).json()['id']}")

    refused = add(as_admin, "Maras-Topic")

    assert (refused.status_code, len(receiver.requests), Contact.objects.count()) == (429, 3, 0)
    assert "Try again in 60 minutes." in refused.text
    clock.shift(timedelta(hours=1))
    assert add(as_member).status_code == 201


def test_an_address_that_has_had_its_codes_can_be_tried_on_another_gateway(gateway, as_member, receiver):
    add_gateway(ntfy_at(receiver), "Other")
    assert [add(as_member).status_code for _ in range(4)] == [201] * 3 + [429]
    assert as_member.post(CONTACTS, {"gateway": "Other", "address": "maras-topic"}).status_code == 201


def test_someone_who_has_left_can_have_nothing_sent(gateway, workspace, receiver):
    left = add_member(workspace, "left", active=False)
    client, test = client_of(left), f"{CONTACTS}/{add_phone(left, gateway).pk}/test"
    assert (add(client).status_code, client.post(test).status_code, receiver.requests) == (403, 403, [])
    assert left.contacts.count() == 1


def test_a_person_can_ask_for_few_codes_and_few_tests(gateway, member, as_member):
    assert [add(as_member, f"topic-{n}").status_code for n in range(6)] == [201] * 5 + [429]
    test = f"{CONTACTS}/{add_phone(member, gateway).pk}/test"
    assert [as_member.post(test).status_code for _ in range(11)] == [200] * 10 + [429]


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_the_limits_hold_for_requests_at_the_same_moment(gateway, workspace, receiver):
    def at_once(ask, arguments):
        def on_its_own_connection(argument):
            try:
                return ask(argument).status_code
            finally:
                connection.close()

        with ThreadPoolExecutor(8) as threads:
            return sorted(threads.map(on_its_own_connection, arguments))

    persons = [add_member(workspace, f"person-{n}") for n in range(8)]
    assert at_once(lambda person: add(client_of(person)), persons) == [201] * 3 + [429] * 5

    contact, wrong = add(client_of(persons[0]), "another").json(), other_than(latest_code(receiver))
    tries = at_once(lambda _: confirm(client_of(persons[0]), contact, wrong), range(8))
    assert tries == [400] * 5 + [429] * 3


def test_a_code_that_could_not_be_sent_is_said_so_and_leaves_no_contact(gateway, as_member, receiver):
    receiver.answer(403, '{"code": 40301, "error": "forbidden"}')

    answer = add(as_member)

    assert (answer.status_code, Contact.objects.count()) == (409, 0)
    assert "The code could not be sent." in answer.text
    assert "forbidden" in answer.text


def test_a_reset_removes_the_contacts_and_a_change_of_ones_own_password_does_not(gateway, member):
    add_phone(member, gateway)
    passwords.sign_ins_ended.send(Person, person=member, spared="this session")
    assert member.contacts.exists()

    passwords.reset_password(passwords.reset_link(member).rpartition("/")[2], "correct horse battery")
    assert not member.contacts.exists()
