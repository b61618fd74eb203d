"""Lets rules follow the deletion of a schedule, whose app cannot import this one."""

from django.apps import AppConfig


class RulesConfig(AppConfig):
    name = "apps.rules"

    def ready(self) -> None:
        from apps.rules.services import announce_lost_schedule
        from apps.schedules.services import deleting

        deleting.connect(announce_lost_schedule)
