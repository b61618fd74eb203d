"""Template tags that let Home show the first steps, since the inbox app may not import this one."""

from django import template
from django.http import HttpRequest

from apps.monitoring import first_steps
from apps.workspaces.account_pages.joining import take_first_key
from apps.workspaces.models import Workspace

register = template.Library()

register.simple_tag(first_steps.progress_for)
register.simple_tag(first_steps.next_for_pager)


@register.simple_tag
def new_curl_line(request: HttpRequest, workspace: Workspace) -> str:
    """A curl command with the key that was just made. The key is shown once, so later calls give ""."""
    token = take_first_key(request, workspace)
    return first_steps.curl_line(workspace, token) if token else ""
