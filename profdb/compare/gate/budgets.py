"""Limits that the user sets on a run's figures: absolute, or relative to its baseline."""

import re
from collections.abc import Iterable
from statistics import median

from profdb.compare.load.figures import RUN_METRICS, run_metric_name
from profdb.compare.load.metrics import TIME
from profdb.compare.load.parts_by_run import part_by_run
from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError, unknown
from profdb.model.units import parse_amount
from profdb.query.session import Session

Budgets = Iterable[tuple[str, object]]
_RELATIVE = re.compile(r"([+-]\d{1,9}(?:\.\d*)?) ?%")
_BOUND = re.compile(r"(.*?) ?(?:= ?([<>]?)=?|([<>])=?) ?([^=<>]*)", re.DOTALL)


def parse_budget(text: str) -> tuple[str, str]:
    """`step_time=50ms`, `mfu>=40%` or `mfu=>40%`, as a name and an amount with its bound."""
    if not (found := _BOUND.fullmatch(text)) or not found[1]:
        raise ProfdbError(f"Write {text!r} as KEY=VALUE, such as step_time=50ms.")
    return found[1], f"{found[2] or found[3] or ''}{found[4]}"


def is_relative(allowed: object) -> bool:
    return _RELATIVE.search(str(allowed)) is not None


def over_budget(session: Session, run: str, budgets: Budgets) -> list[Row]:
    """The session holds the run and its baseline."""
    rows = []
    for name, allowed in budgets:
        unit, is_lower, values = _figures(session if is_relative(allowed) else session.narrowed([run]), name)
        if (value := values.pop(run, None)) is None:
            metric = RUN_METRICS.get(run_metric_name(name))
            advice = f" {metric.advice}" if metric else ""
            raise ProfdbError(f"Run {run} has no {name}, so its budget cannot be checked.{advice}")
        amount = allowed.lstrip("<>= ") if isinstance(allowed, str) else allowed
        if relative := _RELATIVE.fullmatch(str(amount)):
            if not values:
                raise ProfdbError(
                    f"The budget {name}={allowed} is relative, so it needs a baseline with {name}."
                )
            budget, said = (
                median(values.values()) * (1 + float(relative[1]) / 100),
                f"{amount} on the baseline",
            )
        else:
            budget, said = parse_amount(amount, unit), str(amount)
        is_lower = {">": True, "<": False}.get(str(allowed)[0], is_lower)
        if value < budget if is_lower else value > budget:
            word = "under" if is_lower else "over"
            described = {
                "name": name,
                "kind": "budget",
                "detail": f"{word} {said}",
                "why": f"{word} its budget of {said}",
            }
            rows.append(amounts_row(unit, budget, value) | described)
    return rows


def amounts_row(unit: str, base: float, new: float) -> Row:
    base, new = (round(each) if unit in ("ps", "bytes") else float(each) for each in (base, new))
    change = new / base - 1 if base else None
    return {f"base_{unit}": base, f"new_{unit}": new, f"net_{unit}": new - base, "net_change": change}


def _figures(session: Session, name: str) -> tuple[str, bool, dict[str, float]]:
    """The unit, whether more is better, and each run's amount."""
    kind, colon, part = name.partition(":")
    if colon and kind in ("layer", "op"):
        return "ps", False, part_by_run(session, TIME, **{kind: part})
    if (metric := RUN_METRICS.get(run_metric_name(name))) is None:
        raise unknown("budget", name, [*RUN_METRICS, "layer:NAME", "op:NAME"])
    return metric.unit, metric.is_more_better, metric.by_run(session)
