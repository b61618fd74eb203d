"""Connects this app to the apps below it, which need it but cannot import it."""

from django.apps import AppConfig

from apps.base.wake import woken
from apps.worker.wakeups import waker


class WorkerConfig(AppConfig):
    name = "apps.worker"

    def ready(self) -> None:
        from apps.delivery.replay.plan import check_with
        from apps.worker.destinations.replays import ReplayCheck

        woken.connect(waker.wake)
        check_with(ReplayCheck)
