import pytest
from django.utils import timezone

from apps.inbox import arrivals, services
from apps.inbox.selectors import Reader
from tests.support.items import add_item


@pytest.mark.parametrize("profile", ["default", "marketing"])
@pytest.mark.parametrize("shared", [True, False])
def test_each_change_nudges_those_who_see_the_item(
    workspace, member, marketing, monkeypatch, shared, profile
):
    nudges = []
    monkeypatch.setattr(services, "nudge", lambda people, workspaces: nudges.append((people, workspaces)))
    item = add_item(workspace, None if shared else member)
    for read in (True, True, False):
        services.set_read(Reader.of(member, profile), workspace, str(item.pk), read=read)
    arrivals.repeat({item.event_id: 1}, timezone.now())
    assert nudges == [(set(), {workspace.pk}) if shared else ({member.pk}, set())] * 4
