import pytest

from apps.catalog.matrix import matrix
from apps.delivery.models import Channel
from tests.support.delivery import add_hook, deliver, lines_on, post_many
from tests.support.pages import SETTINGS, queries_for, visitor

CHANNELS = f"{SETTINGS}/channels"


@pytest.fixture(autouse=True)
def loopback_allowed(settings):
    settings.NOTIFYHUB_ALLOW_NETWORKS = ["127.0.0.0/8"]


@pytest.fixture
def ada(admin):
    return visitor(admin)


@pytest.fixture
def hook(workspace, receiver):
    return add_hook(workspace, receiver.url, headers={"X-Key": "hush-hush"})


def save(client, where, **fields):
    return client.post(f"{CHANNELS}/{where}", {"name": "ops", "timeout_seconds": 10, **fields}, follow=True)


@pytest.mark.parametrize(
    ("kind", "own"), [("slack", {"url"}), ("webhook", {"url", "headers"}), ("email-list", {"addresses"})]
)
def test_the_form_has_only_the_fields_of_its_kind(ada, kind, own):
    fields = ada.get(f"{CHANNELS}/new?kind={kind}").context["form"].fields
    assert fields.keys() & {"url", "headers", "addresses"} == own


def test_a_new_webhook_gets_its_types_and_shows_its_secret_once(ada, workspace, receiver):
    headers = "\ufeffX-Key: a:b\r\n\r\nX-Other:c\r\n"
    page = save(ada, "new?kind=webhook", url=receiver.url, headers=headers, types=["alerts"])
    channel = Channel.objects.get(name="ops")
    assert channel.headers == {"X-Key": "a:b", "X-Other": "c"}
    assert [cell.type for cell in matrix(workspace) if cell.channel == channel and cell.enabled] == ["alerts"]
    assert channel.secret in page.text
    assert channel.secret not in ada.get(page.redirect_chain[-1][0], follow=True).text
    later = ada.get(f"{CHANNELS}/{channel.pk}").text
    assert not any(secret in later for secret in (channel.secret, receiver.url, "a:b"))


def test_addresses_are_typed_as_lines(ada):
    save(ada, "new?kind=email-list", addresses="a@example.com\r\n\r\nb@example.com, A@example.com")
    assert Channel.objects.get(name="ops").addresses == ["a@example.com", "b@example.com"]


@pytest.mark.parametrize(
    "fault", [{"name": "email"}, {"name": "a\0"}, {"timeout_seconds": "nan"}, {"headers": "hush-hush"}]
)
def test_a_failed_save_marks_the_field_and_asks_for_the_secrets_again(ada, receiver, fault):
    page = save(ada, "new?kind=webhook", **{"url": receiver.url, "headers": "X-Key: hush-hush", **fault})
    assert page.context["form"].errors.keys() == fault.keys()
    assert "Type the URL and the headers again" in page.text
    assert receiver.url not in page.text
    assert "hush-hush" not in page.text


def test_empty_secrets_keep_what_is_stored(ada, hook, receiver):
    save(ada, hook.pk, name="renamed", url="", headers="")
    hook.refresh_from_db()
    assert (hook.name, hook.url, hook.headers) == ("renamed", receiver.url, {"X-Key": "hush-hush"})


def test_headers_go_when_asked_to_or_with_a_new_url(ada, workspace, hook, receiver):
    other = add_hook(workspace, receiver.url, "other", headers={"X-Key": "k"})
    save(ada, hook.pk, remove_headers="on")
    save(ada, other.pk, name="other", url=f"{receiver.url}/new")
    assert [channel.headers for channel in Channel.objects.filter(kind="webhook")] == [{}, {}]


def test_a_test_shows_the_answer_as_text(ada, hook, receiver):
    receiver.answer(400, "<b>no</b>")
    assert "failed: 400 &lt;b&gt;no" in save(ada, f"{hook.pk}/test").text
    assert "It answered: 200 ok" in save(ada, f"{hook.pk}/test").text


@pytest.mark.slow
def test_a_failure_shows_and_can_be_replayed(ada, workspace, hook, receiver):
    receiver.answer(400, "bad_payload")
    post_many(workspace, 1)
    deliver()
    assert "1 failed" in ada.get(CHANNELS).text
    assert "400 bad_payload" in ada.get(f"{CHANNELS}/{hook.pk}").text
    for since in ("soon", "0001-01-01T00:00", "9999-12-31T23:59"):
        assert "since" in save(ada, f"{hook.pk}/replay", since=since).context["form"].errors
    assert "Replaying 1 delivery" in save(ada, f"{hook.pk}/replay", since="2020-01-01T00:00").text
    deliver()
    assert [line.outcome for line in lines_on(hook)] == ["delivered"]
    assert "Working" in ada.get(f"{CHANNELS}/{hook.pk}").text


@pytest.mark.slow
def test_a_quiet_channel_that_recovered_is_working_beside_a_busy_one(
    ada, workspace, hook, receiver, monkeypatch
):
    monkeypatch.setattr("apps.delivery.pages.channel_health.NEWEST_LINES", 3)
    receiver.answer(400, "bad_payload")
    for state in ("Failing", "Working"):
        save(ada, f"{hook.pk}/enable")
        post_many(workspace, 1)
        deliver()
        save(ada, f"{hook.pk}/disable")
        post_many(workspace, 4)
        assert state in save(ada, f"{hook.pk}/enable").text


def test_a_pause_that_the_receiver_asked_for_shows(ada, workspace, hook, receiver):
    receiver.answer(429, headers={"Retry-After": "600"})
    post_many(workspace, 1)
    deliver()
    assert "Paused" in ada.get(CHANNELS).text
    assert "asked for a pause" in ada.get(f"{CHANNELS}/{hook.pk}").text


def test_a_channel_is_turned_off_and_on_and_deleted(ada, hook):
    assert "The channel ops is turned off." in save(ada, f"{hook.pk}/disable").text
    assert "The channel ops is turned off." not in save(ada, f"{hook.pk}/enable").text
    save(ada, f"{hook.pk}/delete")
    assert not Channel.objects.filter(pk=hook.pk).exists()


def test_built_in_channels_have_a_page_and_stay(ada, workspace):
    for channel in workspace.channels.all():
        assert ada.get(f"{CHANNELS}/{channel.pk}").status_code == 200
        assert "cannot be deleted" in save(ada, f"{channel.pk}/delete").text


@pytest.mark.parametrize("page", ["channels", "matrix"])
def test_queries_do_not_grow_with_channels_or_lines(ada, workspace, hook, receiver, page):
    before = queries_for(ada, f"{SETTINGS}/{page}")
    for name in "abc":
        add_hook(workspace, receiver.url, name)
    post_many(workspace, 5)
    assert queries_for(ada, f"{SETTINGS}/{page}") == before


def test_only_the_workspaces_admins_reach_its_pages(hook, member, stranger):
    own = [f"channels/{hook.pk}{action}" for action in ("", "/test", "/replay", "/disable", "/delete")]
    mara, ivo = visitor(member), visitor(stranger)
    for path in ("matrix", "catalog", "catalog/new", "channels", "channels/new", *own):
        assert mara.post(f"{SETTINGS}/{path}").status_code == 403
        assert ivo.post(f"{SETTINGS}/{path}").status_code == 404
    assert {ivo.post(f"/settings/elsewhere/{path}").status_code for path in own} == {404}
