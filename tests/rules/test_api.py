import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.catalog.entries import create_entry, delete_entry, update_entry
from apps.catalog.models import Preference
from apps.delivery.models import Channel
from apps.rules.selectors import last_fired
from apps.rules.sentences import sentence
from apps.workspaces.models import Team
from tests.support.events import post
from tests.support.people import API, add_member
from tests.support.rules import BREAKDOWN, OFFICE_HOURS, add_rule, ledger, people

pytestmark = pytest.mark.usefixtures("with_email")

RULES = f"{API}/rules"
NOBODY = {"roles": [], "teams": [], "schedules": [], "people": [], "from_event": [], "outsiders": False}
LEAST = {"name": "Breakdowns", "event": BREAKDOWN, "recipients": {"people": ["ada"]}}
STEP = {"timeout_seconds": 300, "recipients": {"people": ["ada"]}}
EVENINGS = {"start": "19:00", "end": "23:00"}


@pytest.fixture
def hook(workspace):
    return Channel.objects.create(workspace=workspace, name="ops-hook", kind="webhook")


@pytest.fixture
def save(as_admin):
    def save(**parts):
        response = as_admin.post(RULES, LEAST | parts, format="json")
        assert response.status_code == 201, response.json()
        return response.json()

    return save


def change(client, rule, **changes):
    response = client.patch(f"{RULES}/{rule['id']}", changes, format="json")
    assert response.status_code == 200, response.json()
    return response.json()


def read(client, rule):
    return client.get(f"{RULES}/{rule['id']}").json()


def test_a_full_rule_comes_back_as_it_was_sent_and_can_be_sent_again(workspace, as_admin, save, hook):
    add_member(workspace, "dora", teams=["dispatcher", "on-call"])
    parts = {
        "conditions": [{"field": "depot.region", "values": ["north", 7, True]}],
        "recipients": NOBODY | {"teams": ["dispatcher"], "people": ["ada"], "from_event": ["driver.email"]},
        "channels": ["push", "email", "ops-hook"],
        "cooldown_seconds": 900,
        "window": OFFICE_HOURS | {"outside": "hold"},
        "escalation": {"timeout_seconds": 600, "recipients": NOBODY | {"teams": ["on-call"]}, "channels": []},
    }
    rule = save(**parts)
    parts["escalation"] |= {"then": [], "repeat": 0}
    assert {part: rule[part] for part in parts} == parts
    assert rule["sentence"] == (
        "When Vehicle breakdown happens and depot.region is north, 7 or true, tell the team dispatcher, ada "
        "and whoever is in driver.email by push and email and post to ops-hook, at most once in 15 minutes "
        "per subject, Mon to Fri from 07:00 to 19:00 (UTC), holding the rest until then; if nobody "
        "acknowledges in 10 minutes, tell the team on-call."
    )
    assert change(as_admin, rule, **rule) == rule
    assert as_admin.get(RULES).json() == {"results": [rule], "next": None}


def test_a_rule_is_read_as_people_type_it(save):
    rule = save(
        recipients={"roles": ["Owner"], "people": ["ADA", "ada@example.com"]},
        channels=["in-app", "Email"],
        window={"days": ["MON", "mon"], "start": "7:00", "end": "24:00", "time_zone": "europe/berlin"},
    )
    assert rule["recipients"] == NOBODY | {"roles": ["owner"], "people": ["ada"]}
    assert rule["channels"] == ["in-app", "email"]
    assert list(rule["window"].values()) == [["mon"], "07:00", "00:00", "Europe/Berlin", "hold"]
    assert (rule["enabled"], rule["cooldown_seconds"], rule["escalation"]) == (True, 0, None)


@pytest.mark.parametrize(
    ("parts", "attr"),
    [
        ({"name": "a\0"}, "name"),
        ({"event": "no.such"}, "event"),
        ({"colour": "red"}, "colour"),
        ({"channels": ["gone"]}, "channels"),
        ({"channels": "email"}, "channels"),
        ({"channels": ["email"] * 51}, "channels"),
        ({"recipients": {}, "channels": ["email"]}, "recipients"),
        ({"recipients": []}, "recipients"),
        ({"recipients": {"people": ["ivo"]}}, "recipients.people"),
        ({"recipients": {"teams": ["gone"]}}, "recipients.teams"),
        ({"recipients": {"roles": [{}]}}, "recipients.roles"),
        ({"recipients": {"from_event": ["a..b"]}}, "recipients.from_event"),
        ({"conditions": [{"field": "a", "values": []}]}, "conditions.0.values"),
        ({"conditions": [{"field": "a", "values": [[1]]}]}, "conditions.0.values"),
        ({"conditions": [{"field": "a", "values": [2**60]}]}, "conditions.0.values"),
        ({"conditions": [None]}, "conditions.0"),
        ({"cooldown_seconds": 10**12}, "cooldown_seconds"),
        ({"window": {"days": []}}, "window.days"),
        ({"window": {"start": "24:01"}}, "window.start"),
        ({"window": {"time_zone": "Mars/Olympus"}}, "window.time_zone"),
        ({"escalation": {"timeout_seconds": 0}}, "escalation.timeout_seconds"),
        ({"escalation": {"timeout_seconds": 5}}, "escalation.recipients"),
        ({"escalation": {"timeout_seconds": 5, "channels": ["gone"]}}, "escalation.channels"),
        ({"recipients": {"schedules": ["gone"]}}, "recipients.schedules"),
        ({"escalation": STEP | {"repeat": 10}}, "escalation.repeat"),
        ({"escalation": STEP | {"then": [STEP] * 10}}, "escalation.then"),
        ({"escalation": STEP | {"then": [STEP, {"timeout_seconds": 5}]}}, "escalation.then.1.recipients"),
        ({"escalation": STEP | {"then": [STEP | {"channels": ["gone"]}]}}, "escalation.then.0.channels"),
        ({"escalation": STEP | {"then": [STEP | {"repeat": 1}]}}, "escalation.then.0.repeat"),
    ],
)
def test_bad_input_is_refused_with_its_field(as_admin, stranger, save, parts, attr):
    rule = save()
    for response in (
        as_admin.post(RULES, LEAST | parts, format="json"),
        as_admin.patch(f"{RULES}/{rule['id']}", parts, format="json"),
    ):
        assert (response.status_code, response.json()["errors"][0]["attr"]) == (400, attr)
    assert as_admin.get(RULES).json()["results"] == [rule]


def test_a_body_or_an_id_of_the_wrong_kind_is_refused(as_admin, save):
    assert as_admin.post(RULES, [], format="json").status_code == 400
    assert as_admin.patch(f"{RULES}/{save()['id']}", [1], format="json").status_code == 400
    assert {as_admin.get(f"{RULES}/{pk}").status_code for pk in ("x", "9" * 30, "0")} == {404}


def test_only_the_workspaces_admins_reach_its_rules(save, as_member, as_stranger):
    pk = save()["id"]
    for client, status in ((as_member, 403), (as_stranger, 404)):
        responses = [client.get(RULES), client.post(RULES, LEAST, format="json")]
        responses += [call(f"{RULES}/{pk}") for call in (client.get, client.patch, client.delete)]
        assert {response.status_code for response in responses} == {status}
    assert as_stranger.get(f"/api/workspaces/elsewhere/rules/{pk}").status_code == 404


def test_a_rule_that_lost_everyone_warns_and_can_be_sent_back(workspace, as_admin, member, save, hook):
    rule = save(recipients={"people": ["mara"]}, channels=["ops-hook"])
    workspace.members.filter(person=member).delete()
    hook.delete()
    rule = read(as_admin, rule)
    assert rule["warnings"] == [
        "One of the channels has been deleted.",
        "Someone who is named is no longer an active member.",
    ]
    assert change(as_admin, rule, **rule)["warnings"] == [
        "Nobody is left to tell. Add a recipient, or a team channel."
    ]


def test_a_rule_outlives_its_catalog_entry(workspace, admin, as_admin, save):
    entry = create_entry(admin, workspace, name="van.washed", type="vans", audience="rules")
    rule = save(event="van.washed")
    update_entry(admin, entry, audience="person")
    assert "personal" in read(as_admin, rule)["warnings"][0]
    assert as_admin.post(RULES, rule, format="json").json()["errors"][0]["attr"] == "event"
    delete_entry(admin, entry)
    assert "no longer in the catalog" in change(as_admin, rule, **rule)["warnings"][0]


def test_a_save_warns_of_people_who_cannot_be_reached(workspace, admin, save, hook):
    add_member(workspace, "noah", email="")
    Team.objects.create(workspace=workspace, name="empty")
    Preference.objects.create(member=admin.memberships.get(), type="fleet", channel="email", enabled=False)
    Channel.objects.filter(pk=hook.pk).update(enabled=False)
    later = {"recipients": {"from_event": ["to"], "outsiders": True}, "channels": ["ops-hook"]}
    rule = save(
        recipients={"people": ["ada", "noah"], "teams": ["empty"]},
        channels=["email", "push"],
        escalation={"timeout_seconds": 1, **later},
    )
    assert rule["warnings"] == [
        "The team empty has no active members.",
        "noah has no email address.",
        "ada has turned email off for fleet.",
        "ada and noah have no device for push.",
        "Escalation: Outsiders are reached only by email, which is not among the channels.",
        "Escalation: The channel ops-hook is turned off.",
    ]


def test_turning_off_or_deleting_settles_what_is_held_and_is_audited(workspace, as_admin, save):
    first, second = save(window=EVENINGS), save(window=EVENINGS)
    event = post(workspace, BREAKDOWN)
    change(as_admin, first, enabled=False)
    assert as_admin.delete(f"{RULES}/{second['id']}").status_code == 204
    assert ledger(event) == [("in-app", "ada", "rule_off"), ("in-app", "ada", "rule_gone")]
    actions = workspace.audit.order_by("pk").values_list("action", flat=True)
    assert list(actions) == ["rule.create", "rule.create", "rule.update", "rule.delete"]


def test_an_event_outside_the_shift_is_no_firing(workspace, save):
    always, _ = save(), save(window=EVENINGS | {"outside": "skip"})
    post(workspace, BREAKDOWN)
    assert last_fired(workspace) == {int(always["id"]): timezone.now()}


def test_telling_of_a_resolve_is_no_firing(workspace, member, clock):
    rule, fired_at = add_rule(workspace, event="alert.firing", recipients=people(member)), timezone.now()
    post(workspace, "alert.firing", subject="disk")
    clock.shift(60)
    assert ledger(post(workspace, "alert.resolved", subject="disk"), policy="rule")
    assert last_fired(workspace) == {rule.pk: fired_at}


def test_a_longer_list_takes_no_more_queries(workspace, admin, as_admin):
    counts = []
    for _ in range(3):
        add_rule(workspace, recipients=people(admin), channels=["push"])
        with CaptureQueriesContext(connection) as queries:
            assert as_admin.get(RULES).status_code == 200
        counts.append(len(queries))
    assert counts[1] == counts[2]


def test_a_half_filled_rule_has_a_sentence_with_blanks():
    assert sentence({}, "") == "When … happens, tell …."
    half = {"conditions": [{"field": "van"}, {}], "escalation": {"timeout_seconds": None}}
    assert sentence(half, "Trip failed") == (
        "When Trip failed happens and van is …, tell …; if nobody acknowledges in …, tell …."
    )
