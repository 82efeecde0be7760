"""One run against its baseline, its budgets and its rules."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from profdb.compare import robust, rules, scope
from profdb.compare.causes import causes, detail
from profdb.compare.limits import judge
from profdb.compare.metrics import TIME
from profdb.compare.naming import units_of
from profdb.compare.suspects import PEAK, line_up, run_figures
from profdb.compare.thresholds import Thresholds
from profdb.errors import ProfdbError
from profdb.results import Presentation, Result
from profdb.session import Session
from profdb.store.manifest import RunRecord
from profdb.tables import Floats, Row
from profdb.text import count
from profdb.units import change_text, time_text

_FIGURES = ("base", "new", "net")


class Check(Result):
    """One row per cause of a regression, broken budget or broken rule."""

    @property
    def passed(self) -> bool:
        return not len(self)


def check(
    session: Session,
    run: str,
    metric: str | None,
    thresholds: Thresholds,
    budgets: Mapping[str, object],
    sql_rules: Iterable[str],
) -> Check:
    """The session holds the run and its baseline."""
    for name, record in session.records.items():
        _require_whole(name, record)
    baseline = [name for name in session.records if name != run]
    alone = session.narrowed([run])
    broken = rules.over_budget(alone, run, budgets) + rules.broken(alone, run, sql_rules)
    rows, notes, unit = _against(session, run, baseline, metric, thresholds) if baseline else ([], [], "ps")
    rows += broken
    verdict = f"fails: {', '.join(row['name'] for row in rows[:3])}" if rows else "passes"
    amounts = dict.fromkeys(f"{word}_{each}" for each in (unit, "bytes") for word in _FIGURES)
    columns = ["name", "kind", "net_change", "limit_change", *amounts, "detail"]
    return Check(
        columns,
        ([row.get(column) for column in columns] for row in rows),
        Presentation(
            [f"Run {run} {verdict}.", *notes], "No regression.", hide_unknown=True, wrapped="detail"
        ),
    )


def _require_whole(name: str, record: RunRecord) -> None:
    if not record.is_whole:
        raise ProfdbError(
            f"Run {name} is damaged or cut short, so it cannot be judged or judged against. "
            "`profdb report problems` says how."
        )


def _against(
    session: Session, run: str, baseline: list[str], metric: str | None, thresholds: Thresholds
) -> tuple[list[Row], list[str], str]:
    compared = scope.load(session, metric, by_layer=True)
    units, unit_of_item = units_of(compared.items)
    runs = [*baseline, run]
    amounts = np.zeros((len(runs), len(units)))
    for row, name in zip(amounts, runs, strict=True):
        present, by_step = compared.samples[name].by(unit_of_item)
        by_step = robust.steady(by_step)
        row[present] = by_step.mean(axis=1)
    for name, row in zip(baseline, amounts, strict=False):
        _require_comparable(session, run, name, amounts[-1], row)
    figures = run_figures(session)
    lineup = line_up(units, amounts, [figures[name] for name in runs], slice(-1), compared.metric, thresholds)
    own_steps = np.zeros((len(units), by_step.shape[1]))
    own_steps[present] = by_step / lineup.drift[-1]
    by_suspect = np.array([own_steps[suspect.units].sum(axis=0) for suspect in lineup.suspects])
    errors = robust.standard_error(by_suspect, own_steps.sum(axis=0))
    movement, base = judge(lineup, errors, compared.side if compared.metric == TIME else "exact", thresholds)
    rows = []
    for code in causes(lineup, movement):
        suspect = lineup.suspects[code]
        unit, number = (
            ("bytes", round) if suspect.kind == PEAK else (compared.metric.unit, compared.metric.number)
        )
        values = base[code], lineup.measured[-1, code], movement.net[code]
        row_: dict[str, Any] = {
            f"{word}_{unit}": number(value) for word, value in zip(_FIGURES, values, strict=True)
        }
        if base[code] > 1e-6 * lineup.floor[code]:
            row_["net_change"] = float(movement.net[code] / base[code])
            row_["limit_change"] = float(movement.limit[code] / base[code])
        rows.append(
            row_ | {"name": suspect.name, "kind": suspect.kind, "detail": detail(lineup, movement, code)}
        )
    notes = [f"Baseline: {count(len(baseline), 'run')}. {compared.description}"]
    step_times = np.array([figures[name].step_time_ps for name in runs])
    if compared.metric == TIME:
        notes += _pace(step_times, float(lineup.drift[-1]))
    return rows, notes + _weakness(len(baseline)), compared.metric.unit


def _require_comparable(session: Session, run: str, other: str, amounts: Floats, others: Floats) -> None:
    own, theirs = session.records[run].summary, session.records[other].summary
    facts = {
        "framework": (own.framework, theirs.framework),
        "hardware": (own.device_type, theirs.device_type),
        "side": (own.side, theirs.side),
        "step count": tuple("known" if each.steps else "unknown" for each in (own, theirs)),
    }
    cannot = f"Run {run} cannot be compared with {other}"
    for fact, (first, second) in facts.items():
        if first and second and first != second:
            raise ProfdbError(f"{cannot}: the {fact} differs ({first} and {second}). Narrow --baseline.")
    shared = (amounts > 0) & (others > 0)
    lost = others[~shared].sum() / others.sum()
    if lost > 0.5 and (amounts[~shared].sum() / amounts.sum() > 0.5 or lost > 0.9):
        raise ProfdbError(f"{cannot}: most of their ops differ, as in another model. Narrow --baseline.")


def _pace(step_times: Floats, drift: float) -> list[str]:
    notes = [f"Drift: {change_text(drift - 1)} in the unchanged ops. Net is the change beyond that."]
    if not np.isnan(step_times).any():
        span = " to ".join(dict.fromkeys(map(time_text, (step_times[:-1].min(), step_times[:-1].max()))))
        notes.insert(0, f"Step time: {time_text(step_times[-1])}; {span} in the baseline.")
    return notes


def _weakness(runs: int) -> list[str]:
    if runs == 1:
        return [
            "One baseline run is weak evidence: it shows no spread, so the limits are assumed. "
            "Small regressions can pass, and a noisy machine can fail. Use five or more."
        ]
    return ["With fewer than five baseline runs, the limits are partly assumed."] if runs < 5 else []
