"""One figure of a whole run, such as its throughput, against the baseline's."""

import numpy as np

from profdb.compare.gate.budgets import amounts_row
from profdb.compare.load.figures import RUN_METRICS
from profdb.compare.load.outliers import NO_AMOUNT
from profdb.compare.thresholds import FALSE_ALARM_RATES, WHOLE_SPREAD, Thresholds
from profdb.compare.timing.noise import Scale
from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError
from profdb.model.text import count
from profdb.model.units import formatter
from profdb.query.session import Session


def judge_figure(session: Session, run: str, name: str, thresholds: Thresholds) -> tuple[list[Row], str]:
    """A row if it got worse beyond the baseline's spread, and a note on the evidence."""
    metric, summary = RUN_METRICS[name], session.records[run].summary
    by_run = metric.by_run(session)
    if lacking := [each for each in (run, *session.records) if each not in by_run]:
        raise ProfdbError(f"Run {lacking[0]} has no {name} to compare. {metric.advice}")
    value, usual = by_run.pop(run), np.array(list(by_run.values()), np.float64)
    # A wait counts by what it adds to the step.
    floor = thresholds.min_share * (summary.step_time_ps or 0) if metric.unit == "ps" else 0
    floor = max(floor, NO_AMOUNT * max(usual.max(), value, 1))
    scale = Scale(
        floor, thresholds.min_effect, WHOLE_SPREAD[summary.side or "exact"], sum(FALSE_ALARM_RATES.values())
    )
    shift = scale.compare(usual[:, None], np.array([[value]], np.float64))
    base, limit = float(shift.before[0]), float(shift.limit[0]) * (-1 if metric.is_more_better else 1)
    text = formatter(metric.column) or str
    span = " to ".join(dict.fromkeys(map(text, (usual.min(), usual.max()))))
    note = f"Baseline: {count(len(usual), 'run')}, whose {name} is {span}. This run has {text(value)}."
    if not (value - base < limit if metric.is_more_better else value - base > limit):
        return [], note
    row = {"name": name, "kind": "figure", "limit_change": limit / base if base else None}
    why = f"{'below' if metric.is_more_better else 'above'} what the baseline's spread explains"
    return [amounts_row(metric.unit, base, value) | row | {"why": why}], note
