"""Sorting a store's runs into histories: one model on one kind of hardware."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from profdb.compare import robust
from profdb.compare.comparable import calls_by_op, have_same_calls
from profdb.compare.metrics import Metric
from profdb.compare.naming import Unit, unit_of
from profdb.compare.samples import Samples
from profdb.model.arrays import Codes
from profdb.model.tables import Floats, Ints
from profdb.query.session import Session

_MODEL_TAG = "model"
_SAME_OPS, _SAME_TIME = 0.6, 0.75


class _Run(NamedTuple):
    name: str
    units: Ints
    amounts: Floats
    least: Floats
    devices: int
    calls: Floats


@dataclass
class Series:
    title: str
    all_units: list[Unit]
    members: list[_Run] = field(default_factory=list)

    @property
    def runs(self) -> list[str]:
        return [member.name for member in self.members]

    def matrices(self) -> tuple[list[Unit], Floats, Floats]:
        """Its own units; and with one row per run, their amounts in a usual step and in their least."""
        used = np.unique(np.concatenate([member.units for member in self.members]))
        amounts, least = np.zeros((2, len(self.members), len(used)))
        for at, member in enumerate(self.members):
            columns = np.searchsorted(used, member.units)
            amounts[at, columns], least[at, columns] = member.amounts, member.least
        return [self.all_units[code] for code in used.tolist()], amounts, least


def find_series(session: Session, metric: Metric, by: str | None) -> list[Series]:
    """Each in date order. Runs without the metric, and damaged ones, are left out."""
    units, runs = _read(session, metric)
    by_setting: dict[Hashable, list[Series]] = defaultdict(list)
    for name, record in session.records.items():
        if (run := runs.get(name)) is None:
            continue
        summary, tag = record.summary, record.tags.get(by or _MODEL_TAG)
        hardware = f"{run.devices} × {summary.device_type}" if run.devices > 1 else summary.device_type
        alike = by_setting[tag, summary.framework, hardware, summary.side, summary.steps is None]
        likeness = [_likeness(run, series.members[-1], units) for series in alike]
        if max(likeness, default=0) < 1:
            title = ", ".join(filter(None, (tag, summary.framework, hardware, f"from {name}")))
            alike.append(Series(title, units, [run]))
        else:
            alike[int(np.argmax(likeness))].members.append(run)
    return [series for alike in by_setting.values() for series in alike]


def _read(session: Session, metric: Metric) -> tuple[list[Unit], dict[str, _Run]]:
    sides = {
        run: record.summary.side or "device" for run, record in session.records.items() if record.is_whole
    }
    samples = Samples(session, metric, sides, per_step=True, by_layer=True)
    units: Codes[Unit] = Codes()
    unit_of_item, runs = np.zeros(0, np.int64), {}
    for sample in samples:
        if new := samples.items[len(unit_of_item) :]:
            unit_of_item = np.append(unit_of_item, [units(unit_of(item)) for item in new])
        present, amounts = sample.by(unit_of_item)
        if amounts.any():
            usual = robust.steady(amounts).mean(axis=1)
            calls = np.bincount(unit_of_item[sample.items], sample.calls)[present].astype(np.float64)
            runs[sample.run] = _Run(sample.run, present, usual, amounts.min(axis=1), sample.devices, calls)
    return units.items, runs


def _likeness(one: _Run, other: _Run, units: list[Unit]) -> float:
    """At least 1 where two runs share most of their ops, by count or by amount, or make the same calls."""
    _, own, theirs = np.intersect1d(one.units, other.units, assume_unique=True, return_indices=True)
    by_count = len(own) / (len(one.units) + len(other.units) - len(own))
    by_amount = min(
        one.amounts[own].sum() / one.amounts.sum(), other.amounts[theirs].sum() / other.amounts.sum()
    )
    if (likeness := float(max(by_count / _SAME_OPS, by_amount / _SAME_TIME))) >= 1:
        return likeness
    return float(have_same_calls(*(calls_by_op(each.calls, each.units, units) for each in (one, other))))
