from apps.dispatch.models.job import Job
from apps.dispatch.models.mark import Mark
from apps.dispatch.models.silence import Silence

__all__ = ["Job", "Mark", "Silence"]
