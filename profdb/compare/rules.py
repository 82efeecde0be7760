"""The user's own conditions on a run: absolute budgets, and SQL that must return no rows."""

from collections.abc import Iterable

from profdb.compare.metrics import TIME
from profdb.compare.parts import part_by_run
from profdb.compare.run_metrics import RUN_METRICS
from profdb.model.errors import ProfdbError, QueryError, unknown
from profdb.model.schema import TIMELINE_TABLES
from profdb.model.tables import Row
from profdb.model.text import count
from profdb.model.units import parse_amount
from profdb.query.session import Session
from profdb.query.sql_files import sql_text

_BUDGETED = ("step_time", "input_wait", "peak_memory")


def over_budget(session: Session, run: str, budgets: Iterable[tuple[str, object]]) -> list[Row]:
    rows = []
    for name, allowed in budgets:
        unit, value = _figure(session, run, name)
        budget = parse_amount(allowed, unit)
        if value is None:
            raise ProfdbError(f"Run {run} has no {name}, so its budget cannot be checked.")
        if value > budget:
            amounts = {
                f"base_{unit}": budget,
                f"new_{unit}": round(value),
                f"net_{unit}": round(value) - budget,
            }
            said = {"detail": f"over {allowed}", "why": f"over its budget of {allowed}"}
            rows.append(
                amounts
                | said
                | {"name": name, "kind": "budget", "net_change": value / budget - 1 if budget else None}
            )
    return rows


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


def _figure(session: Session, run: str, name: str) -> tuple[str, float | None]:
    kind, colon, part = name.partition(":")
    if colon and kind in ("layer", "op"):
        return "ps", part_by_run(session, TIME, **{kind: part}).get(run)
    if name not in _BUDGETED:
        raise unknown("budget", name, [*_BUDGETED, "layer:NAME", "op:NAME"])
    return RUN_METRICS[name].column.rpartition("_")[2], RUN_METRICS[name].by_run(session).get(run)
