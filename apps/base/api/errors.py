"""Every error of the API as `{"errors": [{"code", "detail", "attr"}]}`."""

import logging
from dataclasses import asdict
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.http import Http404, UnreadablePostError
from drf_standardized_errors.handler import exception_handler
from rest_framework import exceptions
from rest_framework.response import Response
from rest_framework.settings import api_settings
from rest_framework.views import set_rollback

from apps.base import documents
from apps.base.errors import Invalid, NotFound, Refusal, Unavailable
from apps.base.outages import OUTAGES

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
