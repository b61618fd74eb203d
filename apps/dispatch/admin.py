from apps.dispatch.pages import events

__all__ = ["events"]
