from apps.monitoring.status import page

__all__ = ["page"]
