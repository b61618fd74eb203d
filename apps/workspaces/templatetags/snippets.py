"""Text that is ready to paste, for someone who has just made a key."""

from django import template

from apps.base.links import absolute
from apps.workspaces.models import Workspace

register = template.Library()


@register.simple_tag
def curl_line(workspace: Workspace, token: str) -> str:
    return f"""\
curl {_events_url(workspace)} \\
  -H 'Authorization: Bearer {token}' \\
  -d '{{"name": "alert.firing", "title": "Hello from curl"}}'"""


@register.simple_tag
def alertmanager_receiver(workspace: Workspace, token: str) -> str:
    return f"""\
receivers:
  - name: notifyhub
    webhook_configs:
      - url: {_events_url(workspace)}/alertmanager
        http_config:
          authorization:
            credentials: {token}"""


def _events_url(workspace: Workspace) -> str:
    return absolute(f"/api/workspaces/{workspace.slug}/events")
