"""The sales team's connector, and the routes from its outbox to a tool and to an agent."""

from typing import Any

from django.utils import timezone

from apps.connectors.services import install, update_connector
from apps.dispatch.due.runs import start_runs
from apps.intake.polling import poll_now
from apps.routing.automations import create_automation, update_automation
from apps.routing.routes import save_routes
from apps.routing.sources import set_ceiling
from notifyhub.demo import past
from notifyhub.demo.company import Demo
from notifyhub.demo.servers import example_connector

SOURCE = "crm"
# What each poll finds.
NEWS = (
    (
        ("deal.won", "attention", "Harbour Bakery", "{} signed", "Two rounds a day, from next month."),
        ("deal.won", "attention", "Tulip Florists", "{} signed", "Same-day delivery within the ring road."),
    ),
    (
        ("deal.won", "attention", "Canal Books", "{} signed", "About 300 parcels a week."),
        (
            "account.at_risk",
            "urgent",
            "Noord Pharmacy",
            "{} may leave",
            "Three slots were missed this month.",
        ),
    ),
)


def add_routes(demo: Demo) -> None:
    owner, workspace = demo.owner, demo.workspace
    with example_connector() as crm:
        connector = install(owner, workspace, SOURCE, crm.url, None, crm.outbox_uri, ["close_deal"])
        set_ceiling(owner, workspace, SOURCE, "attention")
        runner = {"tool": "crm__start_agent", "input": {"prompt": "Plan a first round for each customer."}}
        automation = create_automation(owner, workspace, name="Onboarding", runner=runner, batch_seconds=0)
        save_routes(owner, workspace, _routes(automation.pk))
        poll_now(owner, connector)
        for news in NEWS:
            for name, level, customer, title, body in news:
                crm.outbox.emit(name, level=level, title=title.format(customer), body=body, subject=customer)
            poll_now(owner, connector)
            start_runs()
            past.send_all(workspace, timezone.now())
    # The batch time was 0 so that the demo need not wait. Polling stops, since the connector has stopped.
    update_automation(owner, automation, batch_seconds=30)
    update_connector(owner, connector, outbox="")


def _routes(automation_id: int) -> list[dict[str, Any]]:
    welcome = _task(title="Welcome {{subject}}", notes="{{body}} {{inbox.url}}")
    return [
        {
            "match": {"source": SOURCE, "name": "deal.won", "level": "attention"},
            "deliver": [welcome, {"kind": "agent", "automation": str(automation_id)}],
        },
        # The source's ceiling keeps this route from ever matching, so that the demo shows the warning.
        {
            "match": {"source": SOURCE, "name": "account.**", "level": "urgent"},
            "deliver": [_task(title="Call {{subject}} today", notes="{{body}}", priority="high")],
        },
    ]


def _task(**given: str) -> dict[str, Any]:
    return {"kind": "tool", "tool": "crm__create_task", "input": given}
