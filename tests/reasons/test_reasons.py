import pytest

from apps.delivery.models import Line
from apps.events.models import Event
from apps.events.reasons import Reason
from docs import reasons as manual
from tests.reasons.scenarios import SCENARIOS, Scene


@pytest.fixture
def scene(time_machine, mailbox, workspace, admin, member, receiver, make_device):
    time_machine.move_to("2027-01-12T10:00:00Z", tick=False)
    return Scene(workspace, admin, member, receiver, make_device, time_machine)


def places_of(reason, explained):
    """Where the reason turned up, in the manual's words."""
    decisions = {
        "decision": [one for event in Event.objects.all() for one in event.decisions],
        "Explain": explained["decisions"] if explained else [],
    }
    decided = {place for place, some in decisions.items() if any(one["reason"] == reason for one in some)}
    return decided | {f"`{line.outcome}`" for line in Line.objects.filter(reason=reason)}


@pytest.mark.parametrize("reason", Reason.values)
def test_every_reason_comes_about_where_the_manual_says(scene, reason):
    assert reason in SCENARIOS, "Add a story for it to scenarios.py."
    places = places_of(reason, SCENARIOS[reason](scene))

    assert places
    assert places <= set(manual.places_of(Reason(reason))), "Give its places in docs/reasons.py."


def test_the_manual_lists_the_reasons_as_they_are():
    assert manual.PAGE.read_text() == manual.page(), "Run `make reasons`."
