from apps.delivery.models import Line
from apps.dispatch.pipeline import ingest
from apps.inbox.models import Item
from tests.support.events import incoming
from tests.support.rules import BREAKDOWN, add_rule, catch_up, people


def test_the_catalogs_email_is_capped_on_its_own_the_items_land_and_one_email_says_so(workspace, admin):
    add_rule(workspace, recipients=people(admin), channels=["email"])
    for _ in range(2):
        ingest(workspace, [incoming("alert.firing")] * 60)
        catch_up()
    ingest(workspace, [incoming(BREAKDOWN)])

    mailed = Line.objects.filter(channel_name="email", outcome="sending").values_list(
        "event__name", flat=True
    )
    assert sorted(mailed) == ["alert.firing"] * 50 + [BREAKDOWN, "notifyhub.hourly_cap"]
    assert Item.objects.filter(event__name="alert.firing").count() == 120
    assert Item.objects.get(event__name="notifyhub.hourly_cap").count == 70
