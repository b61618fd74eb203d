import pytest

from apps.catalog.models import Entry
from apps.presets import built_in, services
from apps.presets.models import Preset
from apps.workspaces.profiles import create_profile
from tests.support.events import post
from tests.support.pages import SETTINGS, queries_for, visitor
from tests.support.people import add_member

PRESETS = "/settings/global/presets"
TO_CHAT = [{"bridge_id": "chat", "canonical_route": "ops"}]


def save(client, where="new", **fields):
    return client.post(f"{PRESETS}/{where}", {"name": "runs", "events": "task.run_*", **fields})


def preview(client, condition="", events="task.run_*"):
    return client.post(f"{PRESETS}/preview", {"events": events, "filter": condition}).text


def terminal():
    return Preset.objects.get(name="task_terminal")


def test_only_an_operator_finds_the_pages_in_a_workspaces_navigation(workspace, admin, operator):
    workspace.members.create(person=operator, role="member")
    for page in ("presets", "bridges", "cursors"):
        assert f"{SETTINGS}/{page}" in visitor(operator).get("/inbox?workspace=acme").text
        assert visitor(operator).get(f"{SETTINGS}/{page}").status_code == 200
        assert f"{SETTINGS}/{page}" not in visitor(admin).get("/inbox?workspace=acme").text


def test_nobody_else_presses_their_buttons(admin, member, stranger, chat):
    clients, pk = [visitor(person) for person in (admin, member, stranger)], terminal().pk
    paths = ("presets/preview", f"presets/{pk}/switch", f"presets/{pk}/reset", "cursors/replay")
    for path in (*paths, f"bridges/{chat.pk}/suppress"):
        assert [client.post(f"{SETTINGS}/{path}").status_code for client in clients] == [403, 403, 404]


def test_a_preset_is_saved_with_its_targets_in_order_and_byte_for_byte(olga, chat):
    routes = [" Канал:Ops ", "b", "b"]
    save(olga, events="\ufefftask.run_*,\r\n\r\nsession.hung\r\n", bridge=["chat"] * 3, route=routes)
    preset = Preset.objects.get(name="runs")
    assert preset.events == ["task.run_*", "session.hung"]
    assert [target["canonical_route"] for target in preset.targets] == routes
    save(olga, preset.pk)
    assert Preset.objects.get(name="runs").targets == []


def test_saving_keeps_a_route_with_a_line_break_and_a_bridge_that_is_gone(olga, operator, chat):
    targets = [{"bridge_id": "chat", "canonical_route": "a\nb"}]
    services.update_preset(operator, "task_terminal", {"targets": targets})
    chat.delete()
    assert "chat (gone)" in olga.get(f"{PRESETS}/{terminal().pk}").text
    assert save(olga, terminal().pk, bridge="chat", route="ab").status_code == 302
    assert terminal().targets == targets


@pytest.mark.parametrize(
    ("field", "typed", "words"),
    [
        ("name", {"name": "task_terminal"}, "Another preset"),
        ("events", {"events": "task*"}, "is no pattern"),
        ("filter", {"filter": " run = 1\r\nAND colour = red"}, "At position 14"),
        ("targets", {"bridge": ["chat", "nope"], "route": ["kept:route", "x"]}, "Target 2"),
    ],
)
def test_a_refusal_marks_its_field_and_keeps_what_was_typed(olga, chat, field, typed, words):
    page = save(olga, **{"bridge": "chat", "route": "kept:route", **typed})
    assert words in page.context["form"].errors[field][0]
    assert words in page.text
    assert "kept:route" in page.text


def test_a_switch_touches_one_profile(olga, operator):
    marketing = create_profile(operator, "marketing")
    olga.post(f"{PRESETS}/{terminal().pk}/switch", {"profile": "marketing"})
    assert list(terminal().off_in.all()) == [marketing]
    olga.post(f"{PRESETS}/{terminal().pk}/switch", {"profile": "marketing", "enabled": "on"})
    assert not terminal().off_in.exists()


def test_the_preview_points_at_a_filters_error(olga):
    assert "run = 1 AND <mark>&lt;</mark>b&gt;" in preview(olga, "run = 1 AND <b>")
    assert "run =<mark> </mark>" in preview(olga, "run =")
    assert "NUL" in preview(olga, "\0", events="\0")


def test_the_preview_counts_matches_and_warns_of_an_idle_pattern(olga, workspace):
    for name in ("task.run_failed", "task.run_completed", "task.run_enqueued", "session.hung"):
        post(workspace, name)
    page = preview(olga, "severity >= warning AND workspace = acme", "task.run_* van.*")
    assert "Matches 1 of 2 recent events" in page
    assert "No eligible event matches <code>van.*</code>" in page


def test_the_preview_matches_nothing_by_a_pattern_that_would_be_refused(olga, workspace):
    post(workspace, "task.run_failed")
    page = preview(olga, events="* task*")
    assert "Not a name or a pattern: <code>*, task*</code>" in page
    assert "Matches" not in page


def test_the_preview_shows_a_title_only_to_an_admin_of_its_workspace(olga, operator, workspace):
    post(workspace, "task.run_failed", title="Payroll broke")
    assert "Payroll broke" not in preview(olga)
    workspace.members.create(person=operator, role="admin")
    assert "Payroll broke" in preview(olga)


def test_the_preview_leaves_out_personal_events(olga, operator, workspace):
    workspace.members.create(person=operator, role="admin")
    Entry.objects.filter(workspace=workspace, name="task.run_failed").update(audience="person")
    add_member(workspace, "mara")
    assert post(workspace, "task.run_failed", title="For Mara alone", to="mara").uid
    assert "No recent event" in preview(olga)


@pytest.mark.parametrize(("choice", "targets"), [({"keep_targets": "on"}, TO_CHAT), ({}, [])])
def test_a_changed_default_is_compared_and_taken(olga, operator, chat, monkeypatch, choice, targets):
    services.update_preset(operator, "task_terminal", {"targets": TO_CHAT})
    monkeypatch.setitem(built_in.DEFAULTS, "task_terminal", built_in.Default(2, ("task.run_failed",)))
    assert "Default changed" in olga.get(PRESETS).text
    page = olga.get(f"{PRESETS}/{terminal().pk}").text
    assert "<del>task.run_*</del>" in page
    assert "<ins>task.run_failed</ins>" in page
    olga.post(f"{PRESETS}/{terminal().pk}/reset", choice)
    assert (terminal().events, terminal().targets) == (["task.run_failed"], targets)
    assert "Default changed" not in olga.get(PRESETS).text


def test_only_a_preset_of_ones_own_is_deleted(olga):
    save(olga)
    for preset in Preset.objects.all():
        olga.post(f"{PRESETS}/{preset.pk}/delete")
    assert set(Preset.objects.values_list("name", flat=True)) == set(built_in.DEFAULTS)


@pytest.mark.parametrize("page", ["presets", "bridges", "cursors"])
def test_more_rows_cost_no_more_queries(olga, operator, workspace, chat, page):
    counts = []
    for names in ("a", "bcd"):
        for name in names:
            services.create_preset(operator, {"name": name, "events": ["task.run_*"], "targets": TO_CHAT})
            post(workspace, "task.run_failed", title=name)
        counts.append(queries_for(olga, f"/settings/global/{page}"))
    assert counts[0] == counts[1]
