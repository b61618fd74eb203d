from apps.dispatch.models.job import Job
from apps.dispatch.models.mark import Mark

__all__ = ["Job", "Mark"]
