from apps.dispatch.models.mark import Mark

__all__ = ["Mark"]
