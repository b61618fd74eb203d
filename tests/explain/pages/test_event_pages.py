from apps.events.models import Audience, Event
from tests.support.events import post
from tests.support.pages import SETTINGS, visitor


def test_an_event_is_found_and_shown_with_its_data_and_lines(workspace, admin):
    uid = post(workspace, "van.late", title="Van 7", data={"depot": "Köln"}).uid
    client = visitor(admin)
    assert str(uid) in client.get(f"{SETTINGS}/events?q=van+7").text
    text = client.get(f"{SETTINGS}/events/{uid}").text
    assert "Köln" in text
    assert f"{SETTINGS}/deliveries/{Event.objects.get(uid=uid).lines.first().pk}" in text


def test_a_personal_events_text_is_neither_shown_nor_found(workspace, admin, member):
    text = {"title": "payslip", "body": "payslip", "subject": "payslip", "link": "/payslip"}
    uid = post(workspace, "van.late", data={"payslip": 1}, **text).uid
    Event.objects.update(audience=Audience.PERSON, to=member)
    line = Event.objects.get(uid=uid).lines.first()
    client = visitor(admin)
    for path in ("events", f"events/{uid}", "deliveries", f"deliveries/{line.pk}"):
        shown = client.get(f"{SETTINGS}/{path}").text
        assert "van.late (personal)" in shown
        assert "payslip" not in shown
    assert client.get(f"{SETTINGS}/events?q=payslip").context["rows"] == []
