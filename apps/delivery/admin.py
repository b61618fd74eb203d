from apps.delivery.pages import deliveries, overview

__all__ = ["deliveries", "overview"]
