"""CSV and JSON, which keep exact numbers."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from profdb.render.presentation import Table

# A spreadsheet takes a cell that starts like this for a formula. DuckDB's exports use the pattern too.
FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"

_JSON = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
_FORMULA = re.compile(FORMULA_START)


def json_lines(result: Table) -> Iterator[str]:
    previous = None
    for row in result:
        yield "[" if previous is None else f"  {previous},"
        previous = _JSON.encode(row).decode()
    yield "[]" if previous is None else f"  {previous}\n]"


def csv_lines(result: Table) -> Iterator[str]:
    for row in itertools.chain([result.columns], result.iter_rows()):
        line = io.StringIO()
        csv.writer(line).writerow(map(_csv_cell, row))
        yield line.getvalue().removesuffix("\r\n")


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return _JSON.encode(value).decode() if isinstance(value, dict | list | bool) else value
