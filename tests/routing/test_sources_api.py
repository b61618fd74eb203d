from urllib.parse import quote

import pytest

from apps.routing.models import Source
from apps.workspaces.keys import create_source_key
from tests.support.people import API
from tests.support.routes import list_tools, raise_ceiling

SOURCES = f"{API}/sources"


def put(client, name, ceiling="urgent"):
    return client.put(f"{SOURCES}/{quote(name, safe='')}", {"ceiling": ceiling}, format="json")


def test_the_list_has_connectors_keys_and_stored_ceilings_page_by_page(as_admin, admin, workspace):
    list_tools(workspace)
    create_source_key(admin, workspace, "Depot", "depot")
    raise_ceiling(workspace, "removed")
    first = as_admin.get(SOURCES, {"limit": 2}).json()
    last = as_admin.get(first["next"]).json()
    assert first["results"] + last["results"] == [
        {"name": "crm", "ceiling": "info", "installed": True},
        {"name": "depot", "ceiling": "info", "installed": True},
        {"name": "removed", "ceiling": "urgent", "installed": False},
    ]
    assert last["next"] is None


@pytest.mark.parametrize("name", ["https://crm.example/a/", " CRM ", "Zoë 100%", "a\nb", "a.json"])
def test_a_name_is_kept_byte_for_byte(as_admin, name):
    assert put(as_admin, name, " Warning").json() == {
        "name": name,
        "ceiling": "attention",
        "installed": False,
    }


def test_a_ceiling_outlives_its_connector_until_it_is_dropped(as_admin, workspace):
    connector = list_tools(workspace)
    put(as_admin, "crm")
    connector.delete()
    assert as_admin.patch(f"{SOURCES}/crm", {}, format="json").json()["ceiling"] == "urgent"
    assert [as_admin.delete(f"{SOURCES}/crm").status_code for _ in range(2)] == [204, 404]


@pytest.mark.parametrize(("name", "ceiling"), [("a\0", "info"), ("a" * 513, "info"), ("a", ""), ("a", 2)])
def test_a_bad_name_or_ceiling_is_refused(as_admin, name, ceiling):
    assert put(as_admin, name, ceiling).status_code == 400
    assert as_admin.get(SOURCES).json()["results"] == []


def test_at_the_limit_ceilings_can_be_changed_but_not_added(as_admin, workspace):
    Source.objects.bulk_create(Source(workspace=workspace, name=str(number)) for number in range(200))
    assert [put(as_admin, name).status_code for name in ("7", "new")] == [200, 400]
