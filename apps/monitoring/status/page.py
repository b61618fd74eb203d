from typing import Any

from django.contrib import admin
from django.http import HttpResponse

from apps.monitoring.heartbeat import VERSION
from apps.monitoring.models import Worker
from apps.monitoring.state import current_state
from apps.monitoring.status.findings import findings_of
from apps.monitoring.status.lanes import longest_lanes
from apps.workspaces.web.settings_page import Section, SettingsPage


@admin.register(Worker)
class StatusPage(SettingsPage):
    path, title, icon = "status", "Status", "heart-pulse"
    section, position, workspace_field = Section.INSTALLATION, 190, None
    intro = "Whether notifyhub itself is well, over all workspaces."
    object_template = None

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        state = current_state()
        lanes = longest_lanes(state.backlog.queues, request.user)
        return self.show(
            request,
            "monitoring/status.html",
            intro=self.intro,
            state=state,
            findings=findings_of(state),
            workers=state.running + state.silent,
            lanes=lanes,
            more_lanes=len(state.backlog.queues) - len(lanes),
            version=VERSION,
        )
