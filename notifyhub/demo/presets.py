"""Two bridges and a preset, if the demo's owner runs the installation. Any other Global is left alone."""

from datetime import timedelta

from apps.delivery.channels import create_channel, update_channel
from apps.presets.services import create_preset
from apps.workspaces.access import is_operator
from apps.workspaces.workspaces import global_workspace
from notifyhub.demo import past
from notifyhub.demo.stage import Stage

# The receiver's path, and the route.
BRIDGES = (
    ("demo-chat", "slack", "steady", "channel:planning"),
    ("demo-tickets", "webhook", "tickets", "queue:planning"),
)
RUNS = (
    ("task.run_completed", "planner", "Tomorrow's rounds are planned"),
    ("task.run_needs_attention", "planner", "Two stops overlap on round 4"),
    ("task.run_failed", "invoicer", "The invoices were not exported"),
)


def fan_out(stage: Stage) -> None:
    owner = stage.owner
    if not is_operator(owner):
        return
    bridges = [
        create_channel(owner, global_workspace(), name=name, kind=kind, url=f"{stage.receiver_url}/{path}")
        for name, kind, path, _ in BRIDGES
    ]
    preset = {
        "name": "demo-troubled-runs",
        "events": ["task.run_*"],
        "filter": f"workspace = {stage.workspace.slug} AND severity >= warning",
        "targets": [{"bridge_id": name, "canonical_route": route} for name, _, _, route in BRIDGES],
    }
    create_preset(owner, preset)
    for number, (name, agent, title) in enumerate(RUNS):
        event = {"name": name, "id": f"run:{410 + number}", "title": title, "data": {"agent": agent}}
        past.publish(stage.workspace, "tasks", event, stage.now - timedelta(days=2, hours=len(RUNS) - number))
    # The tickets bridge rejects one, and Global's admins are told.
    past.send_all(global_workspace(), stage.now - timedelta(days=2))
    # The receiver ends with the command.
    for bridge in bridges:
        update_channel(owner, bridge, enabled=False)
