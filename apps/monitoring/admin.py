"""Django imports this module at start, which registers the app's settings pages."""

from apps.monitoring import overview  # noqa: F401
from apps.monitoring.status import page  # noqa: F401
