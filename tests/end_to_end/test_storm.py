from collections import Counter

from apps.dispatch.pipeline.caps import CAP
from tests.support.installation import Installation, eventually
from tests.support.receivers import Mailbox
from tests.support.remote import create, wait_until_settled
from tests.support.storm import add_slack, post_alerts, told_of

ALERTS = 2000
NOTICE = "More is waiting in your inbox"


def inbox_titles(hub):
    path = "inbox?source=alertmanager&limit=500"
    while path:
        page = hub.api("GET", path).json()
        yield from (item["title"] for item in page["results"])
        path = page["next"] and page["next"].removeprefix(hub.url)


def test_in_a_storm_people_get_their_cap_slack_gets_summaries_and_the_inbox_gets_all(receiver):
    with Mailbox() as mailbox, Installation(env={"EMAIL_URL": mailbox.url}, workers=2) as hub:
        create(hub, "members", username="bo", email="bo@example.com", role="admin")
        add_slack(hub, receiver.url)
        post_alerts(hub, range(ALERTS))
        eventually(lambda: told_of(receiver) >= ALERTS)
        eventually(lambda: sum(mail["Subject"] == NOTICE for mail in list(mailbox.messages)) >= 2)
        wait_until_settled(hub)
        titles = list(inbox_titles(hub))

    assert sorted(titles) == sorted(f"Host {number} is down" for number in range(ALERTS))
    assert told_of(receiver) == ALERTS
    assert len(receiver.requests) <= 5
    for address in (hub.email, "bo@example.com"):
        subjects = [mail["Subject"] for mail in mailbox.messages if mail.recipients == [address]]
        kinds = Counter("alert" if subject.startswith("Host") else subject for subject in subjects)
        assert kinds == {"alert": CAP, NOTICE: 1}
