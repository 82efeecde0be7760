"""A result as one short JSON object, since all of it goes into an agent's context."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from profdb.query.results import Result
from profdb.render.data import JSON

ROWS, MOST_ROWS, MOST_CHARACTERS = 20, 100, 8000
_LONGEST_TEXT, _MOST_ITEMS = 500, 20
# Of an answer, so that the rows always have room.
_NOTES_CHARACTERS = 3000


def answer(result: Result, limit: int = ROWS, has_more: bool = False, **facts: Any) -> str:
    """`has_more` says that the result itself lacks some rows."""
    notes = [shortened(note) for note in [*result.notes, *[result.presentation.empty] * (not len(result))]]
    while len(JSON.encode(notes)) > _NOTES_CHARACTERS:
        notes[-2:] = ["…"]
    rows = [_bounded(row, most_items=None) for row in islice(result, min(max(limit, 1), MOST_ROWS))]
    while True:
        is_cut = has_more or len(rows) < len(result)
        cut = f"Only {len(rows)} of {'over ' * has_more}{len(result):,} rows are shown. Ask more narrowly."
        text = JSON.encode(
            {**facts, "notes": notes + [cut] * is_cut, "rows": rows, "is_cut": is_cut}
        ).decode()
        if len(text) <= MOST_CHARACTERS or not rows:
            return text
        rows.pop()


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def _bounded(value: Any, most_items: int | None = _MOST_ITEMS) -> Any:
    """What is unknown is left out."""
    if isinstance(value, Mapping):
        known = [(shortened(str(key)), item) for key, item in value.items() if item is not None]
        kept = {key: _bounded(item) for key, item in known[:most_items]}
        return kept | ({"…": f"{len(known) - len(kept)} more"} if len(kept) < len(known) else {})
    if isinstance(value, list | tuple):
        return [*map(_bounded, value[:_MOST_ITEMS]), *["…"] * (len(value) > _MOST_ITEMS)]
    return shortened(value) if isinstance(value, str) else value
