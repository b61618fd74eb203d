"""Lets Home show the first steps, though the inbox may not import this app."""

from django import template
from django.http import HttpRequest

from apps.monitoring import first_steps
from apps.workspaces.account_pages.joining import take_first_key
from apps.workspaces.models import Workspace

register = template.Library()

register.simple_tag(first_steps.progress_for)


@register.simple_tag
def new_curl_line(request: HttpRequest, workspace: Workspace) -> str:
    """The line with a key that was just made. It is empty from then on."""
    token = take_first_key(request, workspace)
    return first_steps.curl_line(workspace, token) if token else ""
