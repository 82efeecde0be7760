"""One run against its baseline, its budgets and its rules."""

from collections.abc import Iterable, Mapping

import numpy as np

from profdb.compare import context, robust, rules, scope
from profdb.compare.causes import Movement, causes, detail
from profdb.compare.limits import judge
from profdb.compare.metrics import MEMORY, TIME, Metric
from profdb.compare.naming import units_of
from profdb.compare.suspects import PEAK, Lineup, run_figures
from profdb.compare.thresholds import Thresholds
from profdb.model.errors import ProfdbError
from profdb.model.tables import Floats, Row
from profdb.model.text import count
from profdb.model.units import time_text
from profdb.query.results import Presentation, Result
from profdb.query.session import Session
from profdb.store.manifest import RunRecord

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
    units = [unit, "bytes", *("ps" for row in broken if "new_ps" in row)]
    amounts = dict.fromkeys(f"{word}_{each}" for each in units for word in _FIGURES)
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

    def by_step(name: str) -> Floats:
        present, amounts = compared.samples[name].by(unit_of_item)
        whole = np.zeros((len(units), amounts.shape[1]))
        whole[present] = robust.steady(amounts)
        return whole

    own, others = by_step(run), np.array([by_step(name).mean(axis=1) for name in baseline])
    own_means = own.mean(axis=1)
    for name, amounts in zip(baseline, others, strict=True):
        _require_comparable(session, run, name, own_means, amounts)
    by_run = run_figures(session)
    figures = [by_run[name] for name in (*baseline, run)]
    lineup, movement = judge(units, others, own, figures, compared.metric, compared.side, thresholds)
    notes = [f"Baseline: {count(len(baseline), 'run')}. {compared.description}"]
    if compared.metric == TIME:
        notes += _pace(np.array([each.step_time_ps for each in figures]), float(lineup.layer_drift[-1]))
    rows = [_row(lineup, movement, code, compared.metric) for code in causes(lineup, movement)]
    return rows, notes + _weakness(len(baseline)), compared.metric.unit


def _row(lineup: Lineup, movement: Movement, code: int, metric: Metric) -> Row:
    suspect, base = lineup.suspects[code], movement.size[code]
    metric = MEMORY if suspect.kind == PEAK else metric
    values = zip(_FIGURES, (base, lineup.measured[-1, code], movement.net[code]), strict=True)
    row: Row = {f"{word}_{metric.unit}": metric.number(value) for word, value in values}
    if base > 1e-6 * lineup.floor[code]:
        row |= {
            "net_change": float(movement.net[code] / base),
            "limit_change": float(movement.limit[code] / base),
        }
    return row | {"name": suspect.name, "kind": suspect.kind, "detail": detail(lineup, movement, code)}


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
    notes = [context.drift_note(drift)]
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
