from apps.dispatch.pages import connectors, events

__all__ = ["connectors", "events"]
