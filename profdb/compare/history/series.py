"""Sorting a store's runs into histories: one model on one kind of hardware."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from profdb.compare.history.cache.reading import HistoryCache
from profdb.compare.history.usual_steps import UsualStep
from profdb.compare.load.calls import WORK, Unit
from profdb.compare.load.metrics import Metric
from profdb.compare.load.products import are_of_one_model
from profdb.compare.thresholds import MOST
from profdb.model.aliases import Floats, Mask

_MODEL_TAG = "model"


@dataclass
class Series:
    title: str
    all_units: list[Unit]
    runs: list[str] = field(default_factory=list)
    steps: list[UsualStep] = field(default_factory=list)

    def matrix(self) -> tuple[list[Unit], Floats]:
        """Its own units, and their amounts in each run's usual step."""
        is_used = np.zeros(len(self.all_units), np.bool_)
        for step in self.steps:
            is_used[step.units] = True
        column_of = np.cumsum(is_used) - 1
        amounts = np.zeros((len(self.steps), is_used.sum()))
        for at, step in enumerate(self.steps):
            amounts[at][column_of[step.units]] = step.amounts
        return list(compress(self.all_units, is_used)), amounts


def find_series(cache: HistoryCache, metric: Metric, by: str | None) -> list[Series]:
    """Each in date order. Runs without the metric, and damaged ones, are left out."""
    steps, units = cache.usual_steps(metric), cache.units.items
    is_work = np.array([unit.kind in WORK for unit in units], np.bool_)
    by_setting: dict[Hashable, list[Series]] = defaultdict(list)
    for run, record in cache.session.records.items():
        if (step := steps.get(run)) is None:
            continue
        summary, tag = record.summary, record.tags.get(by or _MODEL_TAG)
        hardware = (
            f"{step.facts.devices} × {summary.device_type}" if step.facts.devices > 1 else summary.device_type
        )
        alike = by_setting[tag, summary.framework, hardware, summary.side, step.facts.is_per_step]
        likeness = [_likeness(step, series.steps[-1], is_work) for series in alike]
        if max(likeness, default=0) < MOST:
            title = ", ".join(filter(None, (tag, summary.framework, hardware, f"from {run}")))
            alike.append(series := Series(title, units))
        else:
            series = alike[likeness.index(max(likeness))]
        series.runs.append(run)
        series.steps.append(step)
    return [series for alike in by_setting.values() for series in alike]


def shared_work(one: UsualStep, other: UsualStep, is_work: Mask) -> float:
    """From 0 to 1: how much of their work two runs do under the same names."""
    if np.array_equal(one.units, other.units):
        return 1
    shares = []
    for own, theirs in ((one, other), (other, one)):
        work = own.amounts * is_work[own.units]
        shares.append(float(work @ np.isin(own.units, theirs.units, assume_unique=True) / (work.sum() or 1)))
    return min(shares)


def _likeness(one: UsualStep, other: UsualStep, is_work: Mask) -> float:
    """Compiling or renaming changes the names, and leaves the products."""
    by_names = shared_work(one, other, is_work)
    is_one_model = are_of_one_model(one.facts.products, other.facts.products)
    return by_names if is_one_model is None else max(by_names, MOST) * is_one_model
