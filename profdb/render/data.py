"""CSV and JSON, which keep exact numbers."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from profdb.model.text import storable
from profdb.render.presentation import Table

# A spreadsheet takes a cell that starts like this for a formula. DuckDB's exports use the pattern too.
FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"

_FORMULA = re.compile(FORMULA_START)


def _plain(value: Any) -> Any:
    """A number of numpy stays a number."""
    return value.item() if hasattr(value, "item") else str(value)


JSON = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number")


def json_lines(result: Table) -> Iterator[str]:
    previous = None
    for row in result:
        yield "[" if previous is None else f"  {previous},"
        previous = JSON.encode(row).decode()
    yield "[]" if previous is None else f"  {previous}\n]"


def object_lines(result: Table, status: int, error: str | None, messages: list[str]) -> Iterator[str]:
    """One JSON object, whose rows come last and one at a time."""
    presentation = result.presentation
    fields = {
        "verdict": presentation.verdict,
        "status": status,
        "error": error,
        **presentation.figures,
        "notes": [*presentation.notes, *messages],
        "next": presentation.commands,
        "columns": result.columns,
    }
    yield "{"
    yield from (f'  "{name}": {JSON.encode(_storable(value)).decode()},' for name, value in fields.items())
    rows = json_lines(result)
    yield f'  "rows": {next(rows)}'
    yield from rows
    yield "}"


def _storable(value: Any) -> Any:
    """A message can quote a path that is no UTF-8."""
    if isinstance(value, list):
        return list(map(_storable, value))
    return storable(value) if isinstance(value, str) else value


def csv_lines(result: Table) -> Iterator[str]:
    for row in itertools.chain([result.columns], result.iter_rows()):
        line = io.StringIO()
        csv.writer(line).writerow(map(_csv_cell, row))
        yield line.getvalue().removesuffix("\r\n")


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return JSON.encode(value).decode() if isinstance(value, dict | list | bool) else value
