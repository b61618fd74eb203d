import hashlib

from django.conf import settings


def name_on_redis() -> str:
    """A name for each database, so that installations on one Redis do not take each other's messages."""
    database = settings.DATABASES["default"]
    identity = repr([str(database.get(part) or "") for part in ("HOST", "PORT", "NAME")])
    return f"notifyhub.{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
