"""Text that is ready to paste, for someone who has just made a key."""

from django import template
from django.urls import reverse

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
      - url: {absolute(reverse("api-events-alertmanager", args=[workspace.slug]))}
        http_config:
          authorization:
            credentials: {token}"""


def _events_url(workspace: Workspace) -> str:
    return absolute(reverse("api-events", args=[workspace.slug]))
