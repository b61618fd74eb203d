from apps.routing.pages import automations, sources  # noqa: F401
from apps.routing.pages.routes import page  # noqa: F401
