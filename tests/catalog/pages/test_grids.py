from apps.catalog.matrix import matrix
from apps.catalog.models import Preference
from apps.catalog.preferences import set_preferences
from tests.support.events import route
from tests.support.pages import SETTINGS, visitor

MATRIX, PREFERENCES = f"{SETTINGS}/matrix", "/preferences?workspace=acme"


def cells_off(workspace):
    return {(cell.type, cell.channel.name) for cell in matrix(workspace) if not cell.enabled}


def as_drawn(client):
    form = client.get(PREFERENCES).context["form"]
    return {name: field.value() for field in form for name in (field.html_name, field.html_initial_name)}


def choices():
    return set(Preference.objects.values_list("type", "channel", "enabled"))


def test_saving_the_matrix_keeps_what_another_admin_changed_meanwhile(ada, workspace):
    were_on = ada.get(MATRIX).context["were_on"]
    route(workspace, "budget", "push", enabled=False)
    email = workspace.channels.get(name="email")
    ada.post(MATRIX, {"were_on": were_on, "on": sorted(set(were_on.split()) - {f"alerts:{email.pk}"})})
    assert cells_off(workspace) == {("budget", "push"), ("alerts", "email")}


def test_a_locked_cell_has_no_switch_and_stays_on(ada, workspace):
    key = f"security:{workspace.channels.get(name='in-app').pk}"
    assert key not in ada.get(MATRIX).text
    assert "In-app is locked on for security, so" in ada.post(MATRIX, {"were_on": key}, follow=True).text
    assert cells_off(workspace) == set()


def test_another_workspaces_cell_is_out_of_reach(ada, stranger):
    elsewhere = stranger.memberships.get().workspace
    key = f"alerts:{elsewhere.channels.get(name='email').pk}"
    assert "no longer exists" in ada.post(MATRIX, {"were_on": key}, follow=True).text
    assert cells_off(elsewhere) == set()


def test_the_grids_say_what_is_off_and_why(ada, workspace):
    route(workspace, "budget", "push", enabled=False)
    assert "SMTP server" in ada.get(MATRIX).text
    page = ada.get(PREFERENCES).text
    assert "SMTP server" in page
    assert page.count("Off for the whole workspace") == 1


def test_a_person_without_an_address_is_told_so(member, mailbox):
    member.email = ""
    member.save()
    assert "no email address" in visitor(member).get(PREFERENCES).text


def test_saving_preferences_leaves_defaults_as_defaults(member):
    mara = visitor(member)
    mara.post(PREFERENCES, as_drawn(mara) | {"agent:email": "on", "security:in-app": "off"})
    assert choices() == {("agent", "email", True), ("security", "in-app", False)}
    mara.post(PREFERENCES, as_drawn(mara) | {"agent:email": ""})
    assert choices() == {("security", "in-app", False)}


def test_an_old_tab_does_not_undo_an_unsubscribe(ada, admin):
    old = as_drawn(ada)
    set_preferences(admin.memberships.get(), {"alerts": {"email": False}})
    assert ada.post(PREFERENCES, old).status_code == 302
    assert choices() == {("alerts", "email", False)}


def test_a_bad_choice_or_a_stranger_saves_nothing(ada, stranger):
    assert "agent:email" in ada.post(PREFERENCES, {"agent:email": "maybe"}).context["form"].errors
    assert visitor(stranger).post(PREFERENCES, {"agent:email": "on"}).status_code == 404
    assert choices() == set()
