from apps.catalog.models import Entry
from apps.delivery.models import Line
from apps.events.planning import Decision, Policy
from apps.events.reasons import Reason
from apps.inbox.models import Item
from tests.support.items import add_item
from tests.support.pages import visitor


def test_opening_an_item_shows_it_and_changes_nothing(member, workspace):
    Entry.objects.create(workspace=workspace, name="van.late", link_label="See the trip")
    item = add_item(
        workspace, member, body="<b>Stuck</b>", link="https://example.com/7", data={"van": "Ünal"}
    )

    for name in (item.pk, item.event_id):
        text = visitor(member).get(f"/inbox/{name}").text
        assert all(part in text for part in ("&lt;b&gt;Stuck", "See the trip", "example.com/7", "Ünal"))
    assert visitor(member).get(f"/inbox/{item.pk}/read").status_code == 405
    assert Item.objects.get().unread


def test_a_personal_item_opens_for_nobody_else(member, admin, stranger, workspace):
    item = add_item(workspace, member)
    for other in map(visitor, (admin, stranger)):
        assert other.get(f"/inbox/{item.pk}").status_code == 404
        assert other.post(f"/inbox/{item.pk}/read").status_code == 404


def test_a_shared_item_says_who_cleared_it_and_can_be_unread_again(member, admin, workspace):
    item = add_item(workspace)
    visitor(member).post(f"/inbox/{item.pk}/read")
    assert "mara, for everyone" in visitor(admin).get(f"/inbox/{item.pk}").text
    assert "Cleared by" not in visitor(admin).post(f"/inbox/{item.pk}/unread", follow=True).text


def test_only_admins_see_lines_and_decisions(member, admin, workspace):
    decision = Decision(Policy.CATALOG, "van.late", "Turned off.", Reason.OPTED_OUT, "email", (member.pk,))
    item = add_item(workspace, decisions=[decision.stored()])
    line = Line.objects.create(
        workspace=workspace, event=item.event, policy="catalog", outcome="failed", created_at=item.created_at
    )
    for person, sees in ((admin, True), (member, False)):
        text = visitor(person).get(f"/inbox/{item.pk}").text
        assert (f"/settings/acme/deliveries/{line.pk}" in text, "Turned off." in text) == (sees, sees)


def test_lines_that_do_not_fit_lead_to_the_events_own_in_the_log(admin, workspace):
    item = add_item(workspace)
    line = {"workspace": workspace, "event": item.event, "outcome": "failed", "created_at": item.created_at}
    Line.objects.bulk_create(Line(policy="catalog", **line) for _ in range(51))

    link = f'And 1 more in the <a href="/settings/acme/deliveries?event={item.event_id}">'
    assert link in visitor(admin).get(f"/inbox/{item.pk}").text


def test_large_data_is_shown_whole_without_swelling(member, workspace):
    item = add_item(workspace, member, data={"rows": [{"n": n} for n in range(17_000)]})
    text = visitor(member).get(f"/inbox/{item.pk}").text
    assert "16999" in text
    assert len(text) < 500_000
