"""Printing an answer: as a table for people, or with `-o` for programs."""

import json
import sys
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Annotated, Any

import typer

Row = Mapping[str, Any]

# JSON allows these characters unescaped. But many programs take U+2028 and U+2029 for line breaks, and a
# terminal obeys the C1 controls.
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}
# The zero-width joiners are not printable, but Persian, the Indic scripts and emoji need them.
_JOINERS = "\u200c\u200d"


class Format(StrEnum):
    JSON = "json"
    JSONL = "jsonl"
    TOON = "toon"


Output = Annotated[
    Format | None,
    typer.Option("--output", "-o", case_sensitive=False, help="Print the API's answer in place of a table."),
]


def show(
    answer: Any, output: Format | None, rows: Sequence[Row] | None = None, columns: Sequence[str] = ()
) -> None:
    """Print `answer`. Its `rows` (by default itself) are the lines of `jsonl`, and of the table."""
    rows = [answer] if rows is None else rows
    match output:
        case Format.JSON:
            _write(_as_json(answer, indent=2))
        case Format.JSONL:
            for row in rows:
                _write(_as_json(row))
        case Format.TOON:
            import toon_format

            _write(toon_format.encode(answer))
        case None:
            _print_table(rows, columns or list(rows[0] if rows else ()))


def show_list(
    answer: Any,
    output: Format | None,
    rows: Sequence[Row],
    table: Sequence[Row],
    columns: Sequence[str],
    when_empty: str,
) -> None:
    """Like `show`. Without `-o` it prints `table` in place of `rows`, or `when_empty` if there are none."""
    if output:
        show(answer, output, rows)
    elif table:
        _print_table(table, columns)
    else:
        print(when_empty, file=sys.stderr)


def show_record(record: Row) -> None:
    """One object for people: a line for each field, and for each element of a list."""
    width = max(map(len, record))
    for field, value in record.items():
        for number, element in enumerate((value or [""]) if isinstance(value, list) else [value]):
            print(f"{'' if number else field.upper():{width}}  {printable(_cell(element)) or '-'}")


def confirm(answer: Any, output: Format | None, sentence: str) -> None:
    if output:
        show(answer, output)
    else:
        print(printable(sentence))


def printable(text: str) -> str:
    """`text` without the control characters that would steer a terminal."""
    return "".join(each if each.isprintable() or each in _JOINERS else " " for each in text)


def _as_json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False).translate(_ESCAPES)


def _write(line: str) -> None:
    """Programs get UTF-8, whatever the locale."""
    sys.stdout.buffer.write(f"{line}\n".encode(errors="backslashreplace"))


def _print_table(rows: Sequence[Row], columns: Sequence[str]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name.upper(), overflow="fold") for name in columns), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(printable(_cell(row.get(name))) for name in columns))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        # A pipe has no width, and a wrapped value could not be found by grep.
        console.width = 10_000
    console.print(table)


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)
