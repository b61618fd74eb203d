from apps.dispatch.explain.pages import views as explain
from apps.dispatch.pages import connectors, events
from apps.dispatch.silences import page as silences

__all__ = ["connectors", "events", "explain", "silences"]
