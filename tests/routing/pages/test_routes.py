import pytest

from apps.connectors.models import Connector, Grant
from apps.delivery.models import Channel
from apps.events.models import Audience, Event
from apps.routing import definitions
from apps.routing.models import Automation, Route, Source
from apps.routing.policy import POST
from tests.support.events import post
from tests.support.pages import SETTINGS, queries_for, visitor
from tests.support.people import add_member

PAGE = f"{SETTINGS}/routes"
TASK = {
    "properties": {
        "title": {"type": "string"},
        "days": {"type": "integer"},
        "urgent": {"type": "boolean"},
        "queue": {"enum": ["sales", "support"]},
        "tags": {"type": "array"},
    }
}


class Tab:
    """The page in a browser's tab: it sends back every field as it was drawn."""

    def __init__(self, person):
        self.client = visitor(person)
        self.response = self.client.get(PAGE)

    def values(self):
        form = self.response.context.get("form") or ()
        drawn = {field.name: "" if field.value() is None else field.value() for field in form}
        return drawn | {"draft": self.response.context["packed"]}

    def press(self, button="", **typed):
        self.response = self.client.post(PAGE, self.values() | typed | {"do": button})
        return self.response

    def preview(self, **typed):
        return self.client.post(f"{PAGE}/preview", self.values() | typed).text


@pytest.fixture(autouse=True)
def crm(workspace, admin):
    Channel.objects.create(workspace=workspace, name="ops", kind="webhook")
    tools = [{"name": "task", "input_schema": TASK}]
    connector = Connector.objects.create(workspace=workspace, name="crm", installer=admin, tools=tools)
    Grant.objects.create(connector=connector, tool="task", roles=["owner", "admin"])


def task(**given):
    return {"kind": "tool", "tool": "crm__task", "input": given}


def store(workspace, author, *targets, position=0, **fields):
    deliver = list(targets) or [task()]
    return Route.objects.create(
        workspace=workspace, author=author, position=position, deliver=deliver, **fields
    )


def editing(person):
    tab = Tab(person)
    tab.press("open:0")
    return tab


def test_only_admins_reach_the_page(member, stranger):
    for person, status in ((member, 403), (stranger, 404)):
        client = visitor(person)
        assert {client.get(PAGE).status_code, client.post(f"{PAGE}/preview").status_code} == {status}


def test_a_draft_of_another_workspace_is_refused(admin, stranger):
    assert visitor(stranger).post("/settings/elsewhere/routes", Tab(admin).values()).status_code == 400


def test_a_route_is_written_with_typed_fields(workspace, admin):
    automation = Automation.objects.create(workspace=workspace, owner=admin, name="Triage", tool="crm__task")
    tab = Tab(admin)
    assert "the author of every route" in tab.response.text
    tab.press("add")
    tab.press(name="deal.*", target0="tool:crm__task")
    tab.press("add-target", input0_title="{{title}}\r\n!", input0_days="0", input0_urgent="false")
    tab.press("add-target", input0_tags="[]", input0_queue='"sales"', input1_channel='"ops"')
    saved = tab.press("save", target2=f"agent:{automation.pk}")
    assert saved.status_code == 302
    route = Route.objects.get()
    assert route.match["name"] == "deal.*"
    assert route.deliver == [
        task(title="{{title}}\n!", days=0, urgent=False, queue="sales", tags=[]),
        {"kind": "tool", "tool": "notifyhub__post", "input": {"channel": "ops"}},
        {"kind": "agent", "automation": str(automation.pk)},
    ]


def test_input_that_no_field_describes_survives_a_save(workspace, admin):
    odd = task(days="{{title}}", queue="gone", title="", extra={"deep": [1]}, tags=None)
    kept = store(workspace, admin, odd)
    assert editing(admin).press("save").status_code == 302
    assert Route.objects.get(pk=kept.pk).deliver == [odd]


@pytest.mark.slow
@pytest.mark.parametrize(("typed", "saved"), [(" crm ", " c\nrm "), ("crm", "crm"), (" erp ", "erp")])
def test_a_match_from_the_api_changes_only_where_it_is_edited(workspace, admin, typed, saved):
    store(workspace, admin, match={"source": " c\nrm ", "name": "a" * 512})
    tab = editing(admin)
    tab.press("close", source=typed)
    if saved != saved.strip():
        assert "begins or ends with white space" in tab.press("save").text
    assert tab.press("save").status_code == 302
    assert Route.objects.get().match == {"source": saved, "name": "a" * 512}


def test_looking_at_another_tool_and_removing_things_loses_nothing(workspace, admin):
    store(workspace, admin)
    store(workspace, admin, task(), task(), position=1)
    tab = Tab(admin)
    tab.press("open:1")
    tab.press(input1_title="Kept", target1="tool:notifyhub__post")
    tab.press("remove:0", target1="tool:crm__task")
    tab.press("remove-target:0", input0_tags="[broken")
    tab.press("save")
    assert Route.objects.get().deliver == [task(title="Kept")]


@pytest.mark.parametrize("typed", ["[1,", "NaN", '"\\ud800"', "[" * 900 + "]" * 900], ids=range(4))
def test_bad_json_is_marked_and_kept(workspace, admin, typed):
    store(workspace, admin)
    tab = editing(admin)
    assert list(tab.press("save", input0_tags=typed).context["form"].errors) == ["input0_tags"]
    assert tab.values()["input0_tags"] == typed


def test_a_refusal_opens_the_route_at_fault(workspace, admin):
    store(workspace, admin)
    tab = editing(admin)
    tab.press("close", input0_title="{{data.secret}}")
    assert list(tab.press("save").context["form"].errors) == ["target0"]
    assert tab.values()["input0_title"] == "{{data.secret}}"
    assert Route.objects.get().deliver == [task()]


def test_warnings_come_before_the_save(workspace, admin):
    store(workspace, admin)
    tab = editing(admin)
    assert "Save anyway" in tab.press("save", source="crm", level="urgent").text
    assert Route.objects.get().match == {}
    tab.press("save")
    assert Route.objects.get().match["level"] == "urgent"


def test_a_stored_route_shows_what_stops_its_author_today(workspace, admin):
    bo = add_member(workspace, "bo", role="admin")
    store(workspace, bo)
    assert "There is no grant" not in Tab(admin).response.text
    Grant.objects.update(roles=["owner"])
    assert "There is no grant for crm__task" in Tab(admin).response.text


@pytest.mark.slow
def test_a_save_over_a_newer_one_is_refused_and_keeps_what_was_typed(workspace, admin):
    store(workspace, admin)
    mine = editing(admin)
    editing(add_member(workspace, "bo", role="admin")).press("save", name="theirs")
    for _ in range(2):
        assert "cannot be saved" in mine.press("save", name="mine").text
    assert (mine.values()["name"], Route.objects.get().match["name"]) == ("mine", "theirs")


def test_a_disabled_route_says_why(workspace, admin):
    store(workspace, admin, disabled="Its author <left>.")
    assert "Its author &lt;left&gt;." in Tab(admin).response.text


@pytest.mark.slow
def test_the_longest_list_saves_and_costs_no_more_queries(workspace, admin):
    store(workspace, admin)
    few = queries_for(visitor(admin), PAGE)
    for position in range(1, definitions.MOST_ROUTES):
        store(workspace, admin, *[task(title="x")] * definitions.MOST_TARGETS, position=position)
    assert queries_for(visitor(admin), PAGE) == few
    tab = Tab(admin)
    tab.press("open:49")
    assert tab.press("save").status_code == 302
    assert Route.objects.count() == definitions.MOST_ROUTES


def test_the_preview_names_the_ceiling_and_hides_personal_events(workspace, admin):
    store(workspace, admin)
    post(workspace, "deal.won", source="crm", level="urgent", title="Big <deal>")
    post(workspace, "deal.pay", title="Your salary")
    Event.objects.filter(name="deal.pay").update(audience=Audience.PERSON)
    tab = editing(admin)
    capped = tab.preview(level="urgent", input0_title="Call about {{title}}")
    assert "Only the ceiling of crm" in capped
    assert "Call about Big &lt;deal&gt;" in capped
    assert "salary" not in tab.response.text + tab.preview(name="deal.pay")
    Source.objects.create(workspace=workspace, name="crm", ceiling=2)
    assert "Would take 1 of 1" in tab.preview(level="urgent")


@pytest.mark.slow
@pytest.mark.parametrize("button", ["open:9", "remove:-1", "remove:²", "remove-target:0", "open", "?"])
def test_a_button_that_was_not_offered_does_nothing(workspace, admin, button):
    store(workspace, admin)
    assert [len(row["targets"]) for row in editing(admin).press(button).context["rows"]] == [1]


def test_a_tool_whose_fields_were_never_drawn_is_not_saved_with_an_empty_input(workspace, admin):
    posting = {"kind": "tool", "tool": POST, "input": {"channel": "ops", "body": "Typed"}}
    store(workspace, admin, posting)
    tab = editing(admin)
    assert "check its input" in tab.press("save", target0="tool:crm__task").text
    assert Route.objects.get().deliver == [posting]
    assert tab.press("save", input0_title="Call").status_code == 302
    assert Route.objects.get().deliver == [task(title="Call")]
