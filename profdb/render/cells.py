"""A result's cells as people read them, for terminals and Markdown."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from profdb.model.units import formatter
from profdb.render.presentation import Table

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Control characters spelled out, so that a name cannot steer the terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def column_title(column: str) -> str:
    """Times are shown in the unit that suits each, so their title names none."""
    return printable(column.removesuffix("_ps") if formatter(column) else column)


def cell_formatter(column: str) -> Callable[[Any], str]:
    with_unit = formatter(column)
    return lambda value: with_unit(float(value)) if with_unit and is_number(value) else _plain(value)


def shown_columns(result: Table, rows: Sequence[Sequence[Any]]) -> list[int]:
    presentation = result.presentation
    return [
        index
        for index, name in enumerate(result.columns)
        if name not in presentation.hidden
        and not (presentation.hide_unknown and all(row[index] in (None, {}) for row in rows))
    ]


def _plain(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.5g}"
        case datetime():
            return value.isoformat(" ", "seconds")
        case dict():
            return " ".join(f"{_plain(key)}={_plain(item)}" for key, item in value.items())
        case list() | tuple():
            return ", ".join(map(_plain, value))
    return printable(str(value))
