"""Services that log in with a password. A process keeps each receiver's login, and sends on it one at a time.

Their servers allow few logins. Matrix also counts each as a new device, whose keys no two senders can share.
"""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from hashlib import sha256
from time import monotonic
from typing import TYPE_CHECKING, Any

from apps.delivery.answers import Answer, Failed

if TYPE_CHECKING:
    from apprise import NotifyBase

# A login remembers its rooms and their members' devices, so it is renewed now and then.
KEPT_SECONDS = 3600


@dataclass(slots=True)
class _Login:
    lock: threading.Lock = field(default_factory=threading.Lock)
    url: str = field(default="", repr=False)
    service: "NotifyBase | None" = None
    made_at: float = 0


_logins: dict[Hashable, _Login] = {}


def logs_in(service: "NotifyBase") -> bool:
    return bool(service.schemas() & {"matrix", "bluesky"} and service.user and service.password)


def send_logged_in(
    key: Hashable,
    url: str,
    fresh: "NotifyBase",
    delivery_id: str,
    deadline: float,
    send: "Callable[[NotifyBase], Answer]",
) -> Answer:
    """Send by the service that is already logged in. If there is none, `fresh` logs in and is kept."""

    def send_by(service: Any) -> Answer:
        # Matrix drops a message whose transaction id it has seen, so a retry after a time-out posts no copy.
        service.transaction_id = int(sha256(delivery_id.encode()).hexdigest()[:15], 16)
        return send(service)

    login = _logins.setdefault(key, _Login())
    if not login.lock.acquire(timeout=max(deadline - monotonic(), 0)):
        raise TimeoutError
    try:
        if login.service is not None and login.url == url and monotonic() < login.made_at + KEPT_SECONDS:
            answer = send_by(login.service)
            # A 401 means that the login has expired or was ended on the server, so it logs in again below.
            if not (isinstance(answer, Failed) and answer.status == 401):
                return answer
        # The channel's own rate sets the pace. The library's would make each send sleep with the lock held.
        fresh.request_rate_per_sec = 0
        login.service, login.url, login.made_at = fresh, url, monotonic()
        return send_by(fresh)
    finally:
        login.lock.release()
