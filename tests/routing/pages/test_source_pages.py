import pytest

from apps.events.levels import Level
from apps.routing.models import Source
from tests.support.pages import SETTINGS, queries_for, visitor

SOURCES = f"{SETTINGS}/sources"


def ceilings():
    return dict(Source.objects.values_list("name", "ceiling"))


def test_a_ceiling_is_set_for_an_unseen_source_changed_in_place_and_forgotten(admin):
    ada = visitor(admin)
    page = ada.post(SOURCES, {"name": " <crm>/eu ", "ceiling": "attention"}, follow=True)
    assert ceilings() == {"<crm>/eu": Level.ATTENTION}
    assert "Not installed" in page.text
    assert "<crm>" not in page.text
    page = ada.post(SOURCES, {"name": "<crm>/eu", "ceiling": "urgent", "listed": ""}, follow=True)
    assert ceilings() == {"<crm>/eu": Level.URGENT}
    assert 'value="urgent" class="button compact primary"' in page.text
    ada.post(f"{SOURCES}/forget", {"name": "<crm>/eu"})
    assert ceilings() == {}


@pytest.mark.parametrize(
    ("field", "value"), [("name", " "), ("name", "a\0"), ("name", "x" * 600), ("ceiling", "loud")]
)
def test_a_bad_ceiling_marks_its_field(admin, field, value):
    page = visitor(admin).post(SOURCES, {"name": "crm", "ceiling": "urgent", field: value})
    assert list(page.context["form"].errors) == [field]
    assert ceilings() == {}


@pytest.mark.parametrize("name", ["", "nothing", "a\0"])
def test_forgetting_an_unknown_source_changes_nothing(admin, workspace, name):
    Source.objects.create(workspace=workspace, name="crm")
    assert visitor(admin).post(f"{SOURCES}/forget", {"name": name}).status_code in (302, 400)
    assert ceilings() == {"crm": Level.INFO}


def test_only_admins_reach_the_sources(member, stranger):
    for person, status in ((member, 403), (stranger, 404)):
        assert visitor(person).get(SOURCES).status_code == status
        assert visitor(person).post(SOURCES, {"name": "crm", "ceiling": "urgent"}).status_code == status
    assert ceilings() == {}


def test_more_sources_take_no_more_queries(admin, workspace):
    ada = visitor(admin)
    few = queries_for(ada, SOURCES)
    Source.objects.bulk_create(Source(workspace=workspace, name=f"s{number}") for number in range(5))
    assert queries_for(ada, SOURCES) == few
