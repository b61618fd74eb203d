from django.apps import AppConfig

from apps.base.wake import woken
from apps.dispatch.jobs.waking import waker


class DispatchConfig(AppConfig):
    name = "apps.dispatch"

    def ready(self) -> None:
        woken.connect(waker.wake)
