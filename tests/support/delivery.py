"""Running the courier in a test."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime

from django.db import connection

from apps.delivery import ordering
from apps.delivery.courier.courier import Courier
from apps.delivery.models import Channel, Line
from apps.dispatch.pipeline import ingest
from apps.worker.destinations import find_destinations
from apps.workspaces.settings_version import settings_changed
from tests.support.events import incoming, route


def new_courier():
    """A courier that shares no state with any other, as in another process. It uses the test's settings."""
    return Courier(find_destinations, ordering)


def deliver():
    """Send all that is due, on this thread's connection, and return once the results are recorded."""
    courier = new_courier()
    try:
        courier.drain()
    finally:
        courier.stop()


@contextmanager
def draining(*couriers):
    """Each courier drains on a thread and a connection of its own."""

    def drain(courier):
        try:
            courier.drain()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(couriers)) as threads:
        drains = [threads.submit(drain, courier) for courier in couriers]
        try:
            yield
            for one in drains:
                one.result(30)
        finally:
            for courier in couriers:
                courier.stop()


def lines_on(channel):
    """The ledger lines of a channel, or of the channel of that name, oldest first."""
    return list(Line.objects.filter(channel_name=str(channel)).order_by("pk"))


def seconds_until(moment):
    return (moment - datetime.now(UTC)).total_seconds()


def add_hook(workspace, url, name="ops", **settings):
    """A webhook channel that gets every event of the type `other`."""
    secret = "whsec_" + "A" * 32
    channel = Channel.objects.create(
        workspace=workspace, name=name, kind="webhook", url=url, secret=secret, **settings
    )
    settings_changed(workspace)
    route(workspace, "other", channel)
    return channel


def post_many(workspace, count):
    return ingest(workspace, [incoming("van.late", title=f"Van {number}") for number in range(count)])
