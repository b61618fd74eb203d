"""Team channels, and the cells of the matrix that feed them."""

from apps.catalog.matrix import Switch, set_cells
from apps.delivery.channels import create_channel, update_channel
from apps.workspaces.access import System
from notifyhub.demo.stage import Stage

# The path chooses how the receiver behaves.
CHANNELS = (
    ("#dispatch", "slack", "steady", ("dispatch", "reports")),
    ("#on-call", "slack", "steady", ("alerts", "system", "security")),
    ("Pager", "webhook", "flaky", ("alerts",)),
    ("Customer portal", "webhook", "picky", ("dispatch",)),
)


def connect(stage: Stage) -> None:
    admin, workspace = stage.people["jonas"], stage.workspace
    for name, kind, path, types in CHANNELS:
        create_channel(admin, workspace, name=name, kind=kind, url=f"{stage.receiver_url}/{path}")
        set_cells(admin, workspace, [Switch(type_, name, enabled=True) for type_ in types])


def turn_off(stage: Stage) -> None:
    """The receiver ends with the command, and a later event must not be retried against its port."""
    for channel in stage.workspace.channels.all():
        if not channel.personal:
            update_channel(System.COMMAND_LINE, channel, enabled=False)
