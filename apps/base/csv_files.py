"""Writing rows as a CSV file that spreadsheets open safely, a batch at a time."""

import csv
import json
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping, Sequence
from io import StringIO
from itertools import chain

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

MEDIA_TYPE = "text/csv"

# The most that a cell of Excel holds, in UTF-16 units. It would put the rest into rows of its own.
LONGEST_CELL = 32_767
# In East Asian languages, a spreadsheet may take the full-width forms of these signs for them.
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")
_CONTROLS = ("\t", "\r", "\n")

Record = Mapping[str, object]


def download(name: str, columns: Sequence[str], batches: Iterator[Iterable[Record]]) -> StreamingHttpResponse:
    """The first batch is read at once, while a failure can still be answered with an error's status."""
    parts = (_lines([_cell(record[column]) for column in columns] for record in batch) for batch in batches)
    # Without the byte order mark, Excel does not read the file as UTF-8.
    first = BOM_UTF8 + _lines([columns]) + next(parts, b"")
    headers = {
        "Content-Type": f"{MEDIA_TYPE}; charset=utf-8",
        "Content-Disposition": content_disposition_header(True, name),
        "Cache-Control": "no-store",
    }
    return StreamingHttpResponse(chain([first], parts), headers=headers)


def _lines(rows: Iterable[Sequence[str]]) -> bytes:
    text = StringIO()
    # Some spreadsheets also split at a semicolon or a tab outside quotes, and a formula could follow that.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue().encode(errors="replace")


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return _fitted(_as_plain_text(value))
    if isinstance(value, int):
        return str(value).lower()
    return _fitted(json.dumps(value, ensure_ascii=False))


def _as_plain_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula. Some drop spaces before one."""
    return f"'{text}" if text.startswith(_CONTROLS) or text.lstrip().startswith(_FORMULA_STARTS) else text


def _fitted(text: str) -> str:
    if len(text) <= LONGEST_CELL // 2:
        return text
    units = text.encode("utf-16-le", errors="replace")
    if len(units) <= 2 * LONGEST_CELL:
        return text
    return units[: 2 * (LONGEST_CELL - 1)].decode("utf-16-le", errors="ignore") + "…"
