import pytest

from apps.base.errors import NotFound
from apps.events.levels import Level
from apps.events.models import Event
from apps.inbox.selectors import Filters, Reader, find_item, recent
from tests.support.items import add_item


def test_the_most_recent_hundred_come_by_level_and_lead_to_older_ones(workspace, member):
    oldest, urgent = add_item(workspace, member, Level.URGENT), add_item(workspace, None, Level.URGENT)
    rest = [add_item(workspace, member) for _ in range(99)]
    items, older = recent(Reader(member), workspace, Filters())
    assert items == [urgent, *reversed(rest)]
    assert recent(Reader(member), workspace, Filters(), older) == ([oldest], None)
    assert recent(Reader(member), workspace, Filters(level=Level.URGENT)) == ([urgent, oldest], None)


def test_an_item_opens_by_its_id_its_event_or_a_repeat(workspace, admin, member):
    item, repeat = add_item(workspace, member), add_item(workspace, admin).event_id
    Event.objects.filter(pk=repeat).update(merged_into=item.event_id)
    for name in (item.pk, str(item.event_id), str(item.event_id).upper(), repeat):
        assert find_item(Reader(member), name) == item


def test_nobody_opens_what_is_not_theirs(workspace, admin, member, stranger):
    own, shared = add_item(workspace, member), add_item(workspace)
    for person, name in [(admin, own.pk), (admin, own.event_id), (stranger, shared.pk), (member, "\0")]:
        with pytest.raises(NotFound):
            find_item(Reader(person), name)
