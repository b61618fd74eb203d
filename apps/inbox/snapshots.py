"""A snapshot says what a list held without storing it: whose list, of which workspaces, at which horizon."""

from dataclasses import dataclass
from datetime import timedelta

from django.core import signing

from apps.base.errors import Conflict
from apps.inbox import stamps
from apps.inbox.stamps import Horizon

LIFETIME = timedelta(hours=24)


@dataclass(frozen=True, slots=True)
class Snapshot:
    workspaces: list[int]
    horizon: Horizon

    def token(self, list_name: str) -> str:
        return signing.dumps([self.workspaces, self.horizon], salt=_salt(list_name), compress=True)

    @classmethod
    def read(cls, token: str, list_name: str) -> "Snapshot":
        try:
            workspaces, horizon = signing.loads(token, salt=_salt(list_name), max_age=LIFETIME)
        except signing.SignatureExpired:
            raise _stale("This list was loaded over 24 hours ago.") from None
        except (signing.BadSignature, UnicodeError):
            raise _stale("This snapshot is unknown, or belongs to another person, profile or list.") from None
        snapshot = cls(workspaces, Horizon(*horizon))
        if not snapshot.horizon.leads_to(stamps.horizon()):
            raise _stale("This list was loaded before the database was restored.")
        return snapshot


def _salt(list_name: str) -> str:
    return f"inbox.snapshot:{list_name}"


def _stale(cause: str) -> Conflict:
    return Conflict(f"{cause} Load the list again.", attr="snapshot")
