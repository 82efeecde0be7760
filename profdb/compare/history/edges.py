"""The places at which a series changed, each with the comparison across it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from profdb.compare.causes.cause import Cause
from profdb.compare.causes.names import METHODS
from profdb.compare.comparison import Comparison
from profdb.compare.gate.baseline import ACCEPTED
from profdb.compare.gate.verdict import FASTER, SLOWER
from profdb.compare.history.series import Series, shared_work
from profdb.compare.history.shifts import WINDOWS, time_shifts
from profdb.compare.load.calls import WORK
from profdb.compare.load.metrics import TIME, Metric
from profdb.compare.load.runs import Loader
from profdb.compare.thresholds import MOST, RUNS_TO_CONFIRM, Thresholds
from profdb.query.session import Session


class Edge(NamedTuple):
    # The position of the first run after it.
    at: int
    comparison: Comparison
    # The largest first.
    causes: list[Cause]


def edges_of(
    session: Session, series: Series, metric: Metric, min_runs: int, thresholds: Thresholds
) -> list[Edge]:
    runs, steps = series.runs, series.steps
    loader = Loader(session, metric)

    def compared(start: int, at: int, end: int) -> Comparison:
        loader.forget(runs[:start])
        return Comparison(loader, runs[start:at], runs[at:end], thresholds)

    changed = [
        at
        for at in range(1, len(runs))
        if steps[at].facts.digest != steps[at - 1].facts.digest or ACCEPTED in session.records[runs[at]].tags
    ]
    found = []
    for at, end in pairwise([*changed, len(runs)]):
        comparison = compared(max(at - RUNS_TO_CONFIRM, 0), at, min(end, at + RUNS_TO_CONFIRM))
        causes = _causes(comparison)
        # A change of time alone must last before it is a shift.
        if min(at, end - at) >= min_runs or any(cause.is_of_work for cause in causes):
            found.append(Edge(at, comparison, causes))
    found = [edge for edge in found if edge.causes]
    for start, end in _stretches(series, [edge.at for edge in found]):
        if end - start >= 2 * min_runs:
            own = Series("", series.all_units, runs[start:end], steps[start:end])
            peaks = np.array([step.facts.peak_bytes for step in own.steps], np.float64)
            noise = loader.side_of(own.runs) if metric == TIME else "exact"
            shifts = [start + at for at in time_shifts(*own.matrix(), peaks, noise, min_runs, thresholds)]
            for (before, at), (_, after) in pairwise(pairwise([start, *shifts, end])):
                comparison = compared(max(before, at - WINDOWS[-1]), at, min(after, at + WINDOWS[-1]))
                found.append(Edge(at, comparison, _causes(comparison)))
    return sorted((edge for edge in found if edge.causes), key=lambda edge: edge.at)


def _causes(comparison: Comparison) -> list[Cause]:
    """Those of a change in the verdict, of a change that reaches the whole model, or else of the peak."""
    verdict = comparison.verdict
    causes = [cause for cause in comparison.causes if cause.is_named]
    if verdict.word in (SLOWER, FASTER):
        along = sorted(causes, key=lambda cause: cause.samples == 1 and cause.net * verdict.change <= 0)
        return [cause for cause in along if cause.is_confirmed]
    least = comparison.thresholds.min_share * comparison.base.whole
    large = [
        cause for cause in causes if cause.name in METHODS or (cause.is_confirmed and abs(cause.net) > least)
    ]
    return large or [cause for cause in [comparison.memory] if cause]


def _stretches(series: Series, edges: list[int]) -> Iterator[tuple[int, int]]:
    """Times can be followed only while the work and its names stay."""
    is_work = np.array([unit.kind in WORK for unit in series.all_units], np.bool_)
    renamed = [at + 1 for at, pair in enumerate(pairwise(series.steps)) if shared_work(*pair, is_work) < MOST]
    return pairwise(sorted({0, *edges, *renamed, len(series.runs)}))
