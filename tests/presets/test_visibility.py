"""A preset's lines lie in the event's workspace, whose own admins see nothing of them."""

import pytest

from apps.base.errors import NotFound
from apps.delivery.replay import replay_line
from apps.workspaces.models import AuditEntry
from tests.presets.managing import FAILED, answer
from tests.presets.sending import bridge, preset, preset_lines
from tests.support.delivery import deliver
from tests.support.events import post
from tests.support.pages import SETTINGS, visitor
from tests.support.people import API, add_member

SECRETS = ("nightwatch", "skybridge", "room-13")


@pytest.fixture(autouse=True)
def line(workspace, admin, operator, receiver):
    """It failed, and the operator is an admin of its workspace too."""
    add_member(workspace, "olga", role="admin")
    bridge("skybridge", receiver.url)
    preset("skybridge:room-13", name="nightwatch")
    receiver.always(400)
    post(workspace, FAILED)
    deliver()
    return preset_lines()[0]


@pytest.mark.parametrize(
    "path",
    [
        f"{API}/deliveries",
        f"{API}/events/{{event}}",
        f"{SETTINGS}/deliveries",
        f"{SETTINGS}/deliveries?policy=preset",
        f"{SETTINGS}/events/{{event}}",
        "/inbox/{event}",
    ],
)
def test_only_an_operator_is_shown_lines_and_decisions(admin, operator, line, path):
    def secrets_shown_to(person):
        response = visitor(person).get(path.format(event=line.event_id), follow=True)
        assert response.status_code == 200
        return [secret for secret in SECRETS if secret in response.text]

    assert secrets_shown_to(admin) == []
    assert secrets_shown_to(operator)


def test_only_an_operator_opens_a_line(admin, operator, line):
    for path in (f"{API}/deliveries/{line.pk}", f"{SETTINGS}/deliveries/{line.pk}"):
        assert [visitor(person).get(path).status_code for person in (admin, operator)] == [404, 200]
    assert f"/settings/global/channels/{line.channel_id}" in visitor(operator).get(path).text


def test_only_an_operator_replays_a_line_and_only_global_records_it(admin, as_admin, as_operator, line):
    path = f"{API}/deliveries/{line.pk}/replay"
    assert as_admin.post(path).status_code == 404
    with pytest.raises(NotFound):
        replay_line(admin, line)

    assert answer(as_operator.post(path), 202)["outcome"] == "sending"
    assert AuditEntry.objects.get(action="delivery.replay").workspace.slug == "global"


def test_only_an_operators_overview_counts_it(admin, operator):
    def failed(person):
        figures = visitor(person).get(f"{SETTINGS}/overview").context["figures"]
        return {label: total for label, total, _ in figures}["Failed"]

    assert (failed(admin), failed(operator)) == (0, 1)


def test_a_workspaces_channel_of_the_same_name_knows_nothing_of_it(admin, as_admin, line, receiver):
    fields = {"name": "skybridge", "kind": "webhook", "url": receiver.url}
    own = answer(as_admin.post(f"{API}/channels", fields), 201)["id"]

    assert "Nothing sent lately" in visitor(admin).get(f"{SETTINGS}/channels/{own}").text
    assert as_admin.post(f"{API}/channels/{own}/replay", {"since": line.created_at}).json() == {"replayed": 0}
