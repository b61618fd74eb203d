from datetime import timedelta

import pytest
from django.utils import timezone

from apps.delivery.models import Channel, Line
from apps.dispatch.due.runs import start_runs
from apps.events.models import Event
from apps.intake.publishing import publish_notices
from apps.workspaces.models import OWN_SOURCE
from apps.workspaces.settings_version import settings_changed
from tests.support.delivery import deliver
from tests.support.events import post
from tests.support.mcp_servers import McpServer, add_connector
from tests.support.people import add_member
from tests.support.routes import add_automation, add_route, to_agent, to_channel, to_tool

TOOLS = ("create_task", "start_agent")


class Scene:
    """The admin bo, with a connector and a webhook. A route of bo's leads to them in one of four ways."""

    def __init__(self, workspace, server, receiver, clock):
        self.workspace, self.server, self.receiver, self.clock = workspace, server, receiver, clock
        self.author = add_member(workspace, "bo", role="admin")
        self.connector = add_connector(workspace, self.author, server)
        self.hook = Channel.objects.create(
            workspace=workspace, name="ops", kind="webhook", url=receiver.url, secret="whsec_" + "A" * 32
        )
        self.automation, self.posted = None, 0
        settings_changed(workspace)

    def route(self, way, **settings):
        """`way` is tool, post, tool run or webhook run. `settings` are the automation's."""
        if way == "tool":
            target = to_tool("crm__create_task", title="Look at {{title}}")
        elif way == "post":
            target = to_channel(self.hook, title="Look at {{title}}")
        else:
            tool = {"tool": "crm__start_agent", "input": {"prompt": "Start at {{title}}"}}
            runner = tool if way == "tool run" else {"channel": self.hook}
            self.automation = add_automation(self.author, self.workspace, **runner, **settings)
            target = to_agent(self.automation)
        return add_route(self.author, self.workspace, target, name="deal.*")

    def post(self, count=1):
        for _ in range(count):
            self.posted += 1
            post(self.workspace, "deal.won", title=f"Deal {self.posted}")

    def work(self, after=0):
        """Let `after` seconds pass, then do what is due as a worker that has just started."""
        self.clock.shift(timedelta(seconds=after))
        start_runs()
        deliver()

    def send(self, count=1):
        self.post(count)
        self.work(after=30)

    def exhaust(self):
        self.work(after=120)
        self.work(after=360)

    def change(self, row, **fields):
        for name, value in fields.items():
            setattr(row, name, value)
        row.save(update_fields=fields)
        settings_changed(self.workspace)

    def break_down(self, times=1000):
        self.receiver.answer(503, times=times)
        for tool in TOOLS:
            self.server.fail(tool, times)

    def lines(self):
        return list(Line.objects.filter(policy="route").order_by("pk"))

    def states(self):
        return [(line.outcome, line.reason, line.attempts) for line in self.lines()]

    def delivery_ids(self):
        called = [call.meta["notifyhub/deliveryId"] for call in self.server.calls]
        return called + [request.headers["webhook-id"] for request in self.receiver.requests]

    def bodies(self):
        called = [call.arguments for call in self.server.calls]
        return called + [request.json for request in self.receiver.requests]

    def batches(self):
        return [[item["title"] for item in body["items"]] for body in self.bodies()]

    def told(self):
        """By the name of each notice about routes and automations, whose inboxes it reached."""
        publish_notices()
        notices = Event.objects.filter(source=OWN_SOURCE, name__regex=r"^(system|agent)\.")
        # The first of a name comes last, since its repeats make no items.
        notices = notices.order_by("-uid")
        return {
            notice.name: sorted(notice.items.values_list("recipient__username", flat=True))
            for notice in notices
        }


@pytest.fixture(scope="module")
def shared_server():
    with McpServer() as server:
        yield server


@pytest.fixture
def scene(workspace, admin, member, shared_server, receiver, time_machine):
    shared_server.calls.clear()
    for tool in TOOLS:
        shared_server.fail(tool, times=0)
        shared_server.slow(tool, 0)
    time_machine.move_to(timezone.now(), tick=False)
    return Scene(workspace, shared_server, receiver, time_machine)
