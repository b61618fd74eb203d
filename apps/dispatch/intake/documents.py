import json
from typing import Any

from apps.base.errors import Invalid
from apps.dispatch.intake import values


def parse(body: bytes) -> Any:
    """The JSON in a request.

    The standard parser lets NaN, infinities and lone surrogates through and keeps large integers exact.
    A stricter one would refuse a whole batch for one event's fault.
    """
    try:
        return json.loads(body)
    except RecursionError:
        raise values.too_deep() from None
    except json.JSONDecodeError as error:
        detail = f"The body is not JSON ({error}). Send one JSON value; several events go in an array."
    except UnicodeDecodeError as error:
        detail = f"The body is not UTF-8 at byte {error.start}. Encode it as UTF-8."
    except ValueError:
        detail = "A number has at most 4,300 digits. Send a longer one as text."
    raise Invalid(detail, code="parse_error")
