"""Answer only under the installation's own names, so that no other site's page can pass for one of ours."""

from dataclasses import asdict

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponsePermanentRedirect, JsonResponse
from django.middleware.common import CommonMiddleware

from apps.base.errors import Problem

UNKNOWN_HOST = Problem(
    "unknown_host",
    "notifyhub is not served under this host name. Set NOTIFYHUB_URL to its public address, "
    "or add the name to NOTIFYHUB_ALLOW_HOSTS.",
)


class KnownHostsMiddleware(CommonMiddleware):
    def process_request(  # type: ignore[override]
        self, request: HttpRequest
    ) -> HttpResponsePermanentRedirect | JsonResponse | None:
        # A load balancer probes by the machine's own address.
        if request.path == "/readyz":
            return None
        try:
            return super().process_request(request)
        except DisallowedHost:
            return JsonResponse({"errors": [asdict(UNKNOWN_HOST)]}, status=400)
