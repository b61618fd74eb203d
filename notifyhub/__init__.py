"""A self-hosted notification hub. Importing this loads no Django, so that the command line starts quickly."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from apps.base.errors import Problem
    from apps.events.incoming import Result
    from apps.workspaces.models import Workspace

__all__ = ["InvalidEvent", "publish"]


class InvalidEvent(ValueError):
    """The event was rejected. Each of `errors` has a `code`, a `detail` and the field as `attr`."""

    def __init__(self, errors: Sequence["Problem"]) -> None:
        super().__init__(errors)
        self.errors = tuple(errors)

    def __str__(self) -> str:
        return " ".join(f"{one.attr}: {one.detail}" if one.attr else one.detail for one in self.errors)


def publish(workspace: "Workspace | str", name: str, **fields: Any) -> "Result":
    """Publish an event in a workspace, given as itself or by its slug.

    Inside a transaction the event joins it: nothing is sent before it commits, or at all if it rolls back.
    This works only under notifyhub's own settings. Elsewhere it raises Django's `ImproperlyConfigured`.
    """
    _require_own_settings()
    from apps.intake.publishing import publish_in_process

    result = publish_in_process(workspace, {"name": name, **fields})
    if result.errors:
        raise InvalidEvent(result.errors)
    return result


def _require_own_settings() -> None:
    from django.apps import apps
    from django.conf import settings
    from django.core.exceptions import ImproperlyConfigured

    # This setting tells notifyhub's settings from another project's, which may well have a NOTIFYHUB_URL.
    if not (apps.models_ready and hasattr(settings, "NOTIFYHUB_RETENTION_DAYS")):
        raise ImproperlyConfigured(
            "notifyhub.publish() writes to notifyhub's own database, so it works only after django.setup() "
            "with DJANGO_SETTINGS_MODULE=notifyhub.settings. From any other program or Django project, "
            "publish over HTTP: POST the event to /api/workspaces/SLUG/events with a source key. "
            "docs/sending/django.md has a recipe for Django."
        )
