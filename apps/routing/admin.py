"""Django imports this module at start, which registers the app's settings pages."""

from apps.routing.pages import automations, sources  # noqa: F401
from apps.routing.pages.routes import page  # noqa: F401
