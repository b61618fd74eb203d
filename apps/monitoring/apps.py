"""Connects this process's counters to the signal that announces each count."""

from django.apps import AppConfig


class MonitoringConfig(AppConfig):
    name = "apps.monitoring"

    def ready(self) -> None:
        from apps.delivery.counting import counted
        from apps.monitoring.counters import saver, tally

        counted.connect(tally.add)
        counted.connect(saver.start)
