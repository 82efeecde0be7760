"""Sorting a store's runs into histories: one model on one kind of hardware."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from profdb.compare.comparable import calls_by_op, have_same_calls
from profdb.compare.history_cache.reading import HistoryCache
from profdb.compare.metrics import Metric
from profdb.compare.naming import Unit
from profdb.compare.usual_steps import UsualStep
from profdb.model.aliases import Floats

_MODEL_TAG = "model"
_SAME_OPS, _SAME_TIME = 0.6, 0.75


@dataclass
class Series:
    title: str
    all_units: list[Unit]
    runs: list[str] = field(default_factory=list)
    steps: list[UsualStep] = field(default_factory=list)

    def matrices(self) -> tuple[list[Unit], Floats, Floats]:
        """Its own units; and with one row per run, their amounts in a usual step and in their least."""
        is_used = np.zeros(len(self.all_units), np.bool_)
        for step in self.steps:
            is_used[step.units] = True
        column_of = np.cumsum(is_used) - 1
        amounts, least = np.zeros((2, len(self.steps), is_used.sum()))
        for at, step in enumerate(self.steps):
            columns = column_of[step.units]
            amounts[at][columns], least[at][columns] = step.amounts, step.least
        return list(compress(self.all_units, is_used)), amounts, least


def find_series(cache: HistoryCache, metric: Metric, by: str | None) -> list[Series]:
    """Each in date order. Runs without the metric, and damaged ones, are left out."""
    steps, units = cache.usual_steps(metric), cache.units.items
    by_setting: dict[Hashable, list[Series]] = defaultdict(list)
    for run, record in cache.session.records.items():
        if (step := steps.get(run)) is None:
            continue
        summary, tag = record.summary, record.tags.get(by or _MODEL_TAG)
        hardware = f"{step.devices} × {summary.device_type}" if step.devices > 1 else summary.device_type
        alike = by_setting[tag, summary.framework, hardware, summary.side, summary.steps is None]
        likeness = [_likeness(step, series.steps[-1], units) for series in alike]
        if max(likeness, default=0) < 1:
            title = ", ".join(filter(None, (tag, summary.framework, hardware, f"from {run}")))
            alike.append(series := Series(title, units))
        else:
            series = alike[likeness.index(max(likeness))]
        series.runs.append(run)
        series.steps.append(step)
    return [series for alike in by_setting.values() for series in alike]


def _likeness(one: UsualStep, other: UsualStep, units: list[Unit]) -> float:
    """At least 1 where two runs share most of their ops, by count or by amount, or make the same calls."""
    if np.array_equal(one.units, other.units):
        return 1 / _SAME_OPS
    _, own, theirs = np.intersect1d(one.units, other.units, assume_unique=True, return_indices=True)
    by_count = len(own) / (len(one.units) + len(other.units) - len(own))
    by_amount = min(
        one.amounts[own].sum() / one.amounts.sum(), other.amounts[theirs].sum() / other.amounts.sum()
    )
    if (likeness := float(max(by_count / _SAME_OPS, by_amount / _SAME_TIME))) >= 1:
        return likeness
    return float(have_same_calls(*(calls_by_op(each.calls, each.units, units) for each in (one, other))))
