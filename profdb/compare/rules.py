"""The user's own conditions on a run: absolute budgets, and SQL that must return no rows."""

from collections.abc import Iterable, Mapping

from profdb.compare.metrics import TIME
from profdb.compare.trend import part_by_run
from profdb.model.errors import ProfdbError, QueryError, unknown
from profdb.model.tables import Row
from profdb.model.text import count
from profdb.model.units import parse_amount
from profdb.query.session import Session
from profdb.query.sql_files import sql_text

_RUN_FIGURES = {
    "step_time": ("step_time_ps", "runs"),
    "input_wait": ("input_wait_ps", "input_waits"),
    "peak_memory": ("peak_bytes", "_run_peaks"),
}


def over_budget(session: Session, run: str, budgets: Mapping[str, object]) -> list[Row]:
    rows = []
    for name, allowed in budgets.items():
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
            change = value / budget - 1 if budget else None
            rows.append(
                amounts | {"name": name, "kind": "budget", "net_change": change, "detail": f"over {allowed}"}
            )
    return rows


def broken(session: Session, run: str, rules: Iterable[str]) -> list[Row]:
    rows = []
    for rule in rules:
        found = session.query(sql_text(rule), {"run": run})
        if not found.columns:
            raise QueryError(f"The rule {rule} is no query, so it could never fail.")
        if len(found):
            first = ", ".join(f"{column} = {value}" for column, value in next(iter(found)).items())
            detail = f"{count(len(found), 'row')}, such as {first[:300]}"
            rows.append({"name": " ".join(rule.split()), "kind": "rule", "detail": detail})
    return rows


def _figure(session: Session, run: str, name: str) -> tuple[str, float | None]:
    kind, colon, part = name.partition(":")
    if colon and kind in ("layer", "op"):
        return "ps", part_by_run(session, TIME, **{kind: part}).get(run)
    if name not in _RUN_FIGURES:
        raise unknown("budget", name, [*_RUN_FIGURES, "layer:NAME", "op:NAME"])
    column, view = _RUN_FIGURES[name]
    return column.rpartition("_")[2], session.query(f"select max({column}) from {view}").rows[0][0]
