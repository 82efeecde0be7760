"""Reports as the page takes them: by column, with their words and the SQL behind them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from importlib.resources import files
from typing import Any

from profdb.model.aliases import Row
from profdb.query.reports import Report, find_report
from profdb.query.scan import literal
from profdb.query.session import Session


def report_named(name: str) -> Report:
    """One of the page's own, or a canned one."""
    own = files("profdb.web") / "reports" / f"{name}.sql"
    return find_report(str(own) if own.is_file() else name)


def report_rows(session: Session, name: str, **options: Any) -> list[Row]:
    sql, values = report_named(name).render(options)
    return session.dicts(sql, **values)


def described(name: str, **options: Any) -> Row:
    """What a report shows, what it says without rows, and its SQL as the console takes it."""
    report = report_named(name)
    sql, values = report.render(options)
    sql = re.sub(r"\$(_\d+)", lambda found: _spelled(values[found[1]]), sql)
    return {
        "description": report.description,
        "empty": report.directives.get("empty"),
        "sql": re.sub(r"\A(--.*\n)+", "", sql),
    }


def table(rows: list[Row], most_rows: int | None = None) -> Row:
    """Columns without a value are left out."""
    kept = rows[:most_rows]
    columns = {name: [row[name] for row in kept] for name in (kept[0] if kept else ())}
    known = {name: values for name, values in columns.items() if values.count(None) < len(values)}
    return {"columns": known} | ({"is_cut": True} if len(kept) < len(rows) else {})


def failed(error: Exception) -> Row:
    """Stands in for a table, so that the rest of a screen can be shown."""
    return table([]) | {"failed": str(error)}


def by_run(rows: Iterable[Row]) -> dict[str, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        found[row.pop("run")].append(row)
    return found


def _spelled(value: object) -> str:
    return "null" if value is None else literal(value) if isinstance(value, str) else str(value)
