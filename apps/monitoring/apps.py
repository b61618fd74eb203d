from django.apps import AppConfig


class MonitoringConfig(AppConfig):
    name = "apps.monitoring"

    def ready(self) -> None:
        from apps.delivery.counting import counted, tried
        from apps.monitoring.heartbeat import failing_lanes
        from apps.monitoring.tally import saver, tally

        counted.connect(tally.add)
        counted.connect(saver.start)
        tried.connect(failing_lanes.note)
