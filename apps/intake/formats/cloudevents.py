"""CloudEvents 1.0 over HTTP, in binary, structured and batch mode."""

import base64
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import unquote_to_bytes

from apps.base import documents
from apps.base.errors import Invalid, Refusal
from apps.events.incoming import Incoming, Rejected
from apps.intake import limits, values
from apps.intake.fields import read_translated, rejected
from apps.intake.formats.extensions import NAMES, Extensions

STRUCTURED = "application/cloudevents+json"
BATCH = "application/cloudevents-batch+json"

_REQUIRED = ("specversion", "id", "source", "type")
_SAME_NAME = ("id", "source", "subject", "time")
# What curl says of any body unless told otherwise.
_UNDECLARED = ("", "application/x-www-form-urlencoded")


class UnknownFormat(Refusal):
    status = 415
    code = "unsupported_media_type"


def recognises(headers: Mapping[str, str]) -> bool:
    declared = _media_type(headers.get("Content-Type")).startswith("application/cloudevents")
    return declared or any(f"ce-{attribute}" in headers for attribute in _REQUIRED)


def wants_an_event_in_reply(headers: Mapping[str, str]) -> bool:
    """Knative says so by `Prefer: reply`, and takes any other body in the answer for a failed delivery."""
    return "reply" in (preference.strip() for preference in headers.get("Prefer", "").lower().split(","))


def read(
    headers: Mapping[str, str], body: bytes, source: str | None, extensions: Extensions
) -> list[Incoming | Rejected]:
    media_type = _media_type(headers.get("Content-Type"))
    if not media_type.startswith("application/cloudevents"):
        return [_read_binary(headers, body, source, extensions)]
    if media_type not in (STRUCTURED, BATCH):
        raise UnknownFormat(f"CloudEvents are read as JSON. Send {STRUCTURED} or {BATCH}.")
    document = documents.parse(body)
    envelopes = document if media_type == BATCH else [document]
    if not isinstance(envelopes, list):
        raise Invalid(f"A batch is a JSON array. Send a single event as {STRUCTURED}.")
    limits.check_request_events(len(envelopes))
    return [_read_envelope(envelope, source, extensions) for envelope in envelopes]


def _read_binary(
    headers: Mapping[str, str], body: bytes, source: str | None, extensions: Extensions
) -> Incoming | Rejected:
    names = [name for name in (*_REQUIRED, *_SAME_NAME, *NAMES) if f"ce-{name}" in headers]
    try:
        attributes = {name: _decode_header(name, headers[f"ce-{name}"]) for name in names}
        data = _decode_data(body, _media_type(headers.get("Content-Type")))
    except Invalid as error:
        return Rejected((error.problem,))
    return _read_envelope({**attributes, "data": data}, source, extensions)


def _read_envelope(envelope: object, source: str | None, extensions: Extensions) -> Incoming | Rejected:
    if not isinstance(envelope, dict):
        return rejected(f"A CloudEvent is a JSON object. Send an array of them as {BATCH}.")
    try:
        _check_required(envelope)
        scope, data = _scope(envelope["source"]), _data(envelope)
    except Invalid as error:
        return Rejected((error.problem,))
    fields = {name: envelope[name] for name in _SAME_NAME if name in envelope} | extensions.fields(envelope)
    event = read_translated({**fields, "name": envelope["type"], "data": data}, source, {"name": "type"})
    return replace(event, id_scope=scope) if isinstance(event, Incoming) else event


def _check_required(envelope: dict[str, Any]) -> None:
    for attribute in _REQUIRED:
        if envelope.get(attribute) in (None, ""):
            detail = "A CloudEvent needs specversion, id, source and type. Add this one."
            raise Invalid(detail, attr=attribute, code="required")
    if envelope["specversion"] != "1.0":
        raise Invalid('Only CloudEvents 1.0 is read. Send "1.0".', attr="specversion")


def _scope(source: object) -> str:
    try:
        return values.identity(source)
    except Invalid as error:
        raise Invalid(error.problem.detail, attr="source", code=error.problem.code) from None


def _data(envelope: dict[str, Any]) -> dict[str, Any] | None:
    data = envelope.get("data")
    if envelope.get("data_base64") is not None:
        if data is not None:
            raise Invalid("Send data or data_base64, not both.", attr="data_base64")
        data = _decode_data(
            _decode_base64(envelope["data_base64"]), _media_type(envelope.get("datacontenttype"))
        )
    return data if data is None or isinstance(data, dict) else {"value": data}


def _decode_base64(text: Any) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except (TypeError, ValueError):
        raise Invalid("This is not Base64. Encode it as RFC 4648 says.", attr="data_base64") from None


def _decode_data(content: bytes, media_type: str) -> Any:
    """JSON as itself, other UTF-8 as text, and anything else in Base64."""
    if not content:
        return None
    if media_type in _UNDECLARED or media_type.endswith(("/json", "+json")):
        try:
            return documents.parse(content)
        except Invalid as error:
            if media_type not in _UNDECLARED:
                raise Invalid(error.problem.detail, attr="data", code=error.problem.code) from None
    text = content.decode(errors="surrogateescape")
    return text if text == documents.storable(text) else {"base64": base64.b64encode(content).decode()}


def _decode_header(name: str, value: str) -> str:
    """The binding's two steps: undo HTTP's quoting, then one round of percent-encoding."""
    if len(value) > 1 and value[0] == value[-1] == '"':
        value = re.sub(r"\\(.)", r"\1", value[1:-1])
    try:
        # WSGI hands over a header's bytes as Latin-1.
        return unquote_to_bytes(value.encode("latin-1")).decode()
    except UnicodeError:
        raise Invalid(f"The header ce-{name} is not UTF-8. Percent-encode it as UTF-8.", attr=name) from None


def _media_type(content_type: object) -> str:
    return content_type.partition(";")[0].strip().lower() if isinstance(content_type, str) else ""
