"""Every error of the API as `{"errors": [{"code", "detail", "attr"}]}`, in a view or before it."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.core.exceptions import DisallowedHost, RequestDataTooBig, TooManyFieldsSent
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse, UnreadablePostError
from drf_standardized_errors.handler import exception_handler
from rest_framework import exceptions
from rest_framework.response import Response
from rest_framework.settings import api_settings
from rest_framework.views import set_rollback

from apps.base import documents
from apps.base.database import OUTAGES
from apps.base.errors import Invalid, NotFound, Refusal, Unavailable

logger = logging.getLogger(__name__)

RETRY_AFTER_SECONDS = 5

# Added to DRF's own messages, which say what is wrong but not what to do.
_ADVICE = {
    "not_authenticated": "Send a key as `Authorization: Bearer KEY`. `notifyhub key create` makes one.",
    "method_not_allowed": "The Allow header lists the methods of this path.",
    "unsupported_media_type": "Send JSON, with `Content-Type: application/json`.",
    "not_acceptable": "Accept application/json.",
    "error": "The server's log has the cause.",
}


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    if refusal := _as_refusal(error):
        set_rollback()
        headers = {"Retry-After": str(RETRY_AFTER_SECONDS)} if refusal.status == 503 else None
        return Response(body_of(refusal), status=refusal.status, headers=headers)
    response = exception_handler(error, context)  # type: ignore[arg-type]
    if response is not None:
        response.data = {"errors": [_advised(**problem) for problem in response.data["errors"]]}
    return response


def body_of(refusal: Refusal) -> dict[str, Any]:
    return {"errors": [asdict(refusal.problem)]}


def _as_refusal(error: Exception) -> Refusal | None:
    match error:
        case Refusal():
            return error
        case _ if isinstance(error, OUTAGES):
            logger.warning("The database did not answer: %s", error)
            return Unavailable("The database is busy or out of reach. Send the request again shortly.")
        case RequestDataTooBig():
            return documents.too_large()
        case TooManyFieldsSent():
            return Invalid(f"Send {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS} parameters at most.")
        case UnreadablePostError():
            return Invalid("The request's body broke off. Send it again.")
        case Http404() | exceptions.NotFound():
            return NotFound("There is nothing with this id. Its collection lists what there is.")
    return None


def _advised(code: str, detail: str, attr: str | None) -> dict[str, str | None]:
    return {
        "code": code,
        "detail": f"{detail} {_ADVICE[code]}" if code in _ADVICE else detail,
        "attr": None if attr == api_settings.NON_FIELD_ERRORS_KEY else attr,
    }


View = Callable[[HttpRequest], HttpResponse]


def refuse_bad_requests(view: View) -> View:
    """Middleware for the errors that arise before a view is reached."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if refusal := _fault_in(request):
            return _answer(refusal)
        response = view(request)
        if response.status_code == 404 and not request.resolver_match and _is_api(request):
            return _answer(NotFound("There is no such path. /api/docs lists them; none ends in a slash."))
        return response

    return middleware


def _fault_in(request: HttpRequest) -> Refusal | None:
    try:
        request.get_host()
    except DisallowedHost:
        detail = "This server does not answer to this host name. Set NOTIFYHUB_URL to its public address."
        if "_" in request.META.get("HTTP_HOST", ""):
            detail = "A host name may not hold an underscore. Call this server by a name without one."
        return Invalid(detail, code="disallowed_host")
    query = request.META.get("QUERY_STRING", "")
    if "\0" in request.path or "\0" in query or "%00" in query:
        return Invalid("The URL holds a NUL character (%00). Take it out.")
    return None


def _is_api(request: HttpRequest) -> bool:
    return request.path_info == "/api" or request.path_info.startswith("/api/")


def _answer(refusal: Refusal) -> HttpResponse:
    return JsonResponse(body_of(refusal), status=refusal.status)
