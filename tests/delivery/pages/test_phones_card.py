import pytest

from apps.delivery.models import Contact
from apps.delivery.models.channel import PHONE_IS_OFF
from tests.support.forms import form_at, form_in
from tests.support.pages import visitor
from tests.support.phone import add_gateway, add_phone, latest_code, ntfy_at

PHONES = "/preferences/phones"


@pytest.fixture
def mara(member):
    return visitor(member)


@pytest.fixture
def gateway(db, receiver):
    return add_gateway(ntfy_at(receiver))


@pytest.mark.slow
def test_without_a_gateway_only_an_operator_is_led_to_add_one(mara, operator):
    text = mara.get("/preferences").text
    assert "Ask whoever runs notifyhub" in text
    assert PHONE_IS_OFF not in text
    assert "/settings/global/gateways/new" in visitor(operator).get("/preferences").text
    assert "no such gateway" in mara.get(f"{PHONES}/new", follow=True).text


def test_each_visit_is_offered_another_topic(mara, gateway):
    first, second = (form_at(mara, f"{PHONES}/new", "address")["address"] for _ in range(2))
    assert first != second


def test_a_wrong_code_is_counted_and_a_new_one_confirms(mara, gateway, receiver):
    confirm = form_at(mara, f"{PHONES}/new", "address").send(mara).url
    contact, wrong = Contact.objects.get(), f"{int(latest_code(receiver)) ^ 1:06}"
    refused = form_at(mara, confirm, "code").filled(code=wrong).send(mara)
    assert list(refused.context["form"].errors) == ["code"]
    assert Contact.objects.get().wrong_codes == 1

    mara.post(f"{PHONES}/{contact.pk}/resend")
    form_in(refused, confirm, "code").filled(code=latest_code(receiver)).send(mara)
    assert Contact.objects.get().confirmed


def test_page_me_now_shows_a_failure(mara, member, gateway, receiver):
    receiver.answer(403)
    answer = mara.post(f"{PHONES}/{add_phone(member, gateway).pk}/page", follow=True)
    assert "could not be sent by ntfy" in answer.text


@pytest.mark.slow
def test_a_phone_is_seen_paged_and_removed_by_its_person_alone(mara, member, admin, gateway, receiver):
    phone, ada = add_phone(member, gateway, "secret-topic"), visitor(admin)
    for action in ("confirm", "resend", "page", "remove"):
        assert "secret-topic" not in ada.post(f"{PHONES}/{phone.pk}/{action}", follow=True).text
    assert receiver.requests == []
    assert "secret-topic" in mara.get("/preferences").text
    mara.post(f"{PHONES}/{phone.pk}/remove")
    assert not Contact.objects.exists()
