import pytest

from tests.support.pages import SETTINGS

CATALOG = f"{SETTINGS}/catalog"
TRIP = {"name": "trip.late", "type": "Vans", "audience": "members", "level": 1, "merge_minutes": 5}


def listed(client, query):
    return [row["object"].name for row in client.get(f"{CATALOG}?{query}").context["rows"]]


@pytest.mark.slow
def test_an_entry_is_added_found_and_deleted(ada, workspace):
    ada.post(f"{CATALOG}/new", TRIP)
    for query in ("q=TRIP.LA", "type=vans", "origin=False"):
        assert listed(ada, query) == ["trip.late"]
    ada.post(f"{CATALOG}/{workspace.catalog.get(name='trip.late').pk}/delete")
    assert listed(ada, "origin=False") == []


def test_a_built_in_entry_keeps_its_name_type_and_audience(ada, workspace):
    entry = workspace.catalog.get(name="alert.firing")
    ada.post(f"{CATALOG}/{entry.pk}", TRIP)
    entry.refresh_from_db()
    assert (entry.name, entry.type, entry.audience, entry.merge_minutes) == (
        "alert.firing",
        "alerts",
        "admins",
        5,
    )


@pytest.mark.parametrize(
    "fault", [{"name": "alert.firing"}, {"name": "a b"}, {"merge_minutes": 10**30}, {"resolves": "nothing"}]
)
def test_a_refused_entry_marks_its_field_and_keeps_the_rest(ada, fault):
    page = ada.post(f"{CATALOG}/new", TRIP | fault)
    assert page.context["form"].errors.keys() == fault.keys()
    assert 'value="Vans"' in page.text
