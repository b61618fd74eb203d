from django.conf import settings


def absolute(path: str) -> str:
    """The public address of `path`, for text that leaves the installation."""
    return f"{settings.NOTIFYHUB_URL}{path}"
