"""The user's own conditions on a run: SQL that must return no rows."""

from collections.abc import Iterable

from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError, QueryError
from profdb.model.schema import TIMELINE_TABLES
from profdb.model.text import count
from profdb.query.session import Session
from profdb.query.sql_files import sql_text


def broken(session: Session, run: str, rules: Iterable[str]) -> list[Row]:
    rows = []
    for rule in rules:
        sql, name = sql_text(rule), " ".join(rule.split())
        if (statements := session.count_statements(sql)) > 1:
            raise QueryError(
                f"The rule {name} has {statements} statements. Give each query as a --rule of its own."
            )
        _require_data(session, run, name, session.tables_read_by(sql))
        found = session.query(sql, {"run": run})
        if not found.columns:
            raise QueryError(f"The rule {name} is no query, so it could never fail.")
        if len(found):
            first = ", ".join(f"{column} = {value}" for column, value in next(iter(found)).items())
            detail = f"{count(len(found), 'row')}, such as {first[:300]}"
            rows.append({"name": name, "kind": "rule", "detail": detail, "why": detail})
    return rows


def _require_data(session: Session, run: str, rule: str, tables: set[str]) -> None:
    """No rows must mean that nothing is wrong. Only `problems` and `collectives` are rightly empty in a sound run."""
    stored = session.records[run].files.keys()
    needed = tables - {"problems", "collectives", "clocks"}
    if missing := (tables & set(TIMELINE_TABLES)) - stored:
        raise ProfdbError(
            f"The rule {rule} reads {min(missing)}, which run {run} does not have: its timeline was not kept, "
            "or was never recorded. Ingest it without --no-events."
        )
    if needed and needed.isdisjoint(stored):
        raise ProfdbError(
            f"The rule {rule} reads {min(needed)}, of which run {run} has no rows, so it could never fail."
        )
