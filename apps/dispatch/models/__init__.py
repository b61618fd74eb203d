from apps.dispatch.models.explanation import Explanation
from apps.dispatch.models.job import Job
from apps.dispatch.models.mark import Mark
from apps.dispatch.models.silence import Silence

__all__ = ["Explanation", "Job", "Mark", "Silence"]
