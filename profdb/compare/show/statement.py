"""A verdict as people read it: what each cause costs, what it is, and its line of code."""

from profdb.compare.causes.cause import REST
from profdb.compare.causes.names import EVERYTHING
from profdb.model.aliases import Row
from profdb.model.text import short_hashes
from profdb.render.cells import cell_formatter
from profdb.render.presentation import Entry

# A layer's name loses its outer levels from this length on.
_LONG_NAME = 40
_KEPT_LEVELS = 2


def entry_of(row: Row) -> Entry:
    """`row` is that of a cause, a budget or a rule."""
    column = next((name for name in row if name.startswith("net_") and name != "net_change"), "")
    amount = cell_formatter(column)(row.get(column))
    return Entry(amount, _said(row), row.get("source_line") or "", row.get("line_text") or "")


def short_name(name: str) -> str:
    levels = name.split("/")
    while len("…/" + "/".join(levels)) >= _LONG_NAME <= len(name) and len(levels) > _KEPT_LEVELS:
        del levels[0]
    shortened = "/".join(levels)
    return short_hashes(name if shortened == name else f"…/{shortened}")


def _said(row: Row) -> str:
    name, why = row["name"], row["why"]
    if row["kind"] == REST:
        return str(name)
    if row["kind"] == "rule":
        return f"the rule {name}: {why}"
    if name != EVERYTHING and not why.removeprefix("more ").removeprefix("less ").startswith(name):
        return f"{short_name(name)}: {why}"
    return str(why)
