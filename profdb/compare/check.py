"""One run against its baseline, its budgets and its rules."""

import shlex
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from profdb.compare import context, rules, scope
from profdb.compare.baseline import ACCEPTED
from profdb.compare.budgets import Budgets, over_budget
from profdb.compare.causes import Cause
from profdb.compare.comparable import require_comparable
from profdb.compare.comparison import Comparison
from profdb.compare.figure_check import judge_figure
from profdb.compare.kinds import LAYER, PEAK, SIZE
from profdb.compare.metrics import MEMORY, TIME, Metric
from profdb.compare.run_metrics import RUN_METRICS, run_metric_name
from profdb.compare.thresholds import Thresholds
from profdb.compare.work.runs import compare_work
from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError
from profdb.model.text import count
from profdb.model.units import percent_text, time_text
from profdb.query.results import Result
from profdb.query.session import Session
from profdb.render.presentation import Presentation

_FIGURES = ("base", "new", "net")


class Check(Result):
    """One row per cause of a regression, broken budget or broken rule. Test `passed`."""

    def __bool__(self) -> bool:
        # As a list of faults it would be true when the check fails, and `assert db.check(...)` would invert.
        raise TypeError("A check is neither true nor false. Test its `.passed`.")

    @property
    def passed(self) -> bool:
        return not len(self)


def check(
    session: Session,
    run: str,
    metric: str | None,
    thresholds: Thresholds,
    budgets: Budgets,
    sql_rules: Iterable[str],
    warnings: list[str],
) -> Check:
    """The session holds the run and its baseline."""
    record, alone = session.records[run], session.narrowed([run])
    if not record.is_whole:
        raise ProfdbError(
            f"Run {run} is damaged or cut short, so it cannot be judged. `profdb report problems` says how."
        )
    if missing := record.summary.missing_ranks:
        warnings = [
            *warnings,
            f"The run lacks {count(missing, 'rank')} of its job, so only the others are judged.",
        ]
    notes = list(warnings)
    broken = over_budget(session, run, budgets) + rules.broken(alone, run, sql_rules)
    found, judged, commands = list[Cause](), TIME, list[str]()
    baseline = [name for name in session.records if name != run]
    if baseline and (figure := run_metric_name(metric or "")) in RUN_METRICS:
        worse, evidence = judge_figure(session, run, figure, thresholds)
        broken, notes = worse * (ACCEPTED not in record.tags) + broken, [*notes, evidence]
    elif baseline:
        comparison = _comparison(session, run, baseline, metric, thresholds)
        (found, drift), judged = comparison.regressions(), comparison.compared.metric
        notes = [*_cost(comparison, found), *notes, *_evidence(comparison, drift)]
        commands = _next_commands(comparison, found)
    if found and (reason := record.tags.get(ACCEPTED)) is not None:
        notes.insert(
            0, f"Its change in {', '.join(cause.name for cause in found[:3])} was accepted: {reason}"
        )
        found, commands = [], []
    rows = [_row(cause, judged) for cause in found] + broken
    verdict = f"fails: {', '.join(row['name'] for row in rows[:3])}" if rows else "passes"
    units = [judged.unit, "bytes", *(key[4:] for row in broken for key in row if key.startswith("new_"))]
    amounts = dict.fromkeys(f"{word}_{each}" for each in units for word in _FIGURES)
    columns = ["name", "kind", "net_change", "limit_change", *amounts, "detail", "why"]
    presentation = Presentation(
        [f"Run {run} {verdict}.", *notes],
        warnings=warnings,
        empty="No regression.",
        hidden=["detail"],
        hide_unknown=True,
        beneath="why",
        is_verdict=True,
        commands=commands,
    )
    return Check(columns, ([row.get(column) for column in columns] for row in rows), presentation)


def _comparison(
    session: Session, run: str, baseline: list[str], metric: str | None, thresholds: Thresholds
) -> Comparison:
    # While Python goes through the rows of one of these, DuckDB reads those of the other.
    with ThreadPoolExecutor(1) as thread:
        work = thread.submit(compare_work, session, baseline, run, *scope.side_and_per_step(session))
        compared = scope.load(session, metric)
        require_comparable(session, compared, run, baseline)
        comparison = Comparison(session, compared, baseline, run, thresholds, work)
    has_peak = {name: not np.isnan(each.peak_bytes) for name, each in comparison.figures.items()}
    if metric in (None, MEMORY.name) and not has_peak[run] and has_peak[baseline[-1]]:
        raise ProfdbError(
            f"Run {run} has no peak memory, and its baseline has. Capture it in the same way, "
            "or judge its time alone with --metric time."
        )
    return comparison


def _row(cause: Cause, metric: Metric) -> Row:
    metric = MEMORY if cause.kind == PEAK else metric
    amounts = cause.base, cause.base + cause.net if cause.new is None else cause.new, cause.net
    row: Row = {
        f"{word}_{metric.unit}": metric.number(value) for word, value in zip(_FIGURES, amounts, strict=True)
    }
    if cause.base > 1e-6 * cause.net:
        row["net_change"] = float(cause.net / cause.base)
        row["limit_change"] = None if cause.limit is None else float(cause.limit / cause.base)
    return row | {"name": cause.name, "kind": cause.kind, "detail": cause.detail, "why": cause.why}


def _cost(comparison: Comparison, found: list[Cause]) -> list[str]:
    if (
        not found
        or found[0].kind == PEAK
        or comparison.compared.metric != TIME
        or not comparison.compared.per_step
    ):
        return []
    step_ps = float(np.median([comparison.figures[run].step_time_ps for run in comparison.baseline]))
    # Ops that run side by side add up to more than the step.
    whole_ps = max(step_ps, float(comparison.by_step(comparison.baseline[-1]).mean(axis=1).sum()))
    what = "The first cause" if len(found) > 1 else "It"
    return [
        f"{what} costs {time_text(found[0].net)} in each step, {percent_text(found[0].net / whole_ps)} of all its time."
    ]


def _evidence(comparison: Comparison, drift: float) -> list[str]:
    compared, runs = comparison.compared, len(comparison.baseline)
    notes = [f"Baseline: {count(runs, 'run')}. {compared.description}"]
    if compared.metric == TIME:
        step_times = np.array(
            [comparison.figures[run].step_time_ps for run in (*comparison.baseline, comparison.candidate)]
        )
        if not np.isnan(step_times).any():
            span = " to ".join(dict.fromkeys(map(time_text, (step_times[:-1].min(), step_times[:-1].max()))))
            notes.append(f"Step time: {time_text(step_times[-1])}; {span} in the baseline.")
        notes += [context.drift_note(drift), *context.work_notes(comparison)]
        notes += [
            f"Less work in {each.cause.name}: {each.cause.why}."
            for each in comparison.work_causes[::-1][:3]
            if each.cause.net < 0
        ]
    if runs == 1:
        notes.append(
            "One baseline run shows changed work exactly, but is weak evidence on time: it has no spread, so the "
            "limits are assumed. Use five or more."
        )
    elif runs < 5:
        notes.append("With fewer than five baseline runs, the limits on time are partly assumed.")
    return notes


def _next_commands(comparison: Comparison, found: list[Cause]) -> list[str]:
    if not found:
        return []
    cause, run, base = found[0], comparison.candidate, comparison.baseline[-1]
    is_work = any(cause.name == each.cause.name for each in comparison.work_causes)
    by = "shape" if is_work and comparison.work.has_shapes else "layer" if cause.kind == LAYER else "op"
    commands = [
        ["report", "memory-peak", "--run", run] if cause.kind == PEAK else ["diff", base, run, "--by", by]
    ]
    if cause.kind != SIZE:
        commands.append(["trend", "--layer" if cause.kind == LAYER else "--op", cause.name])
    return [
        shlex.join(["profdb", *words]) for words in (*commands, ["accept", run, "--why", "it is intended"])
    ]
