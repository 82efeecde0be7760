"""Two runs, side by side."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from profdb.compare import context, robust, scope
from profdb.compare.drift import Drift, DriftGauge
from profdb.compare.metrics import TIME
from profdb.compare.naming import Groups, grouped, units_of
from profdb.compare.samples import Sample
from profdb.compare.thresholds import Thresholds
from profdb.model.errors import ProfdbError
from profdb.model.tables import Floats, Ints
from profdb.query.results import Presentation, Result
from profdb.query.session import Session

# A row sums many ops, so it scatters less than one does.
_ROW_SCATTER = 0.7
_STANDARD_ERRORS = 2.5


class _Side(NamedTuple):
    mean: Floats
    steady: Floats
    error: Floats


class Diff(Result):
    """`drift` is the factor by which the unchanged ops differ; 1 where none was taken out."""

    drift = 1.0


def diff(
    session: Session,
    base: str,
    new: str,
    by: str,
    depth: int | None,
    metric: str | None,
    thresholds: Thresholds,
) -> Diff:
    if depth is not None and (by != "layer" or depth < 1):
        raise ProfdbError("A depth is 1 or more, and goes with a diff by layer.")
    compared = scope.load(session, metric, by_layer=by in ("layer", "phase"))
    samples = compared.samples[base], compared.samples[new]
    if by == "kernel" and not any(item.kernel for item in compared.items):
        raise ProfdbError("These runs have no kernels, which only GPU captures name. Compare them by op.")
    groups = grouped(compared.items, by, depth, [sample.items for sample in samples])
    before, after = (_side(sample, groups.of_item, len(groups.names)) for sample in samples)
    drift, drift_note = _drift(session, compared, samples, by)
    net = after.steady / drift.factor - before.steady
    noise = np.sqrt(
        before.error**2
        + (after.error / drift.factor) ** 2
        + (_ROW_SCATTER * drift.scatter * before.steady) ** 2
    )
    limit = np.maximum(_STANDARD_ERRORS * noise, thresholds.min_effect * before.steady)
    is_real = np.abs(net) > np.maximum(limit, thresholds.min_share * before.steady.sum())
    rows: list[tuple[Any, ...]] = []
    number, layers = compared.metric.number, _layers(compared, groups) if by in ("op", "kernel") else None
    for code in np.flatnonzero(before.mean + after.mean).tolist():
        old, now = number(before.mean[code]), number(after.mean[code])
        verdict = (
            (compared.metric.grown if net[code] > 0 else compared.metric.shrunk) if is_real[code] else "same"
        )
        verdict = "added" if not before.mean[code] else "removed" if not after.mean[code] else verdict
        change = float(net[code] / before.steady[code]) if before.steady[code] else None
        row = (groups.names[code], verdict, old, now, now - old, number(net[code]), change)
        rows.append(row if layers is None else (*row, layers[code]))
    rows.sort(key=lambda row: _rank(row[1] != "same", row[5], row[0]))
    unit = compared.metric.unit
    columns = [
        "name",
        "verdict",
        *(f"{word}_{unit}" for word in ("base", "new", "delta", "net")),
        "net_change",
    ]
    notes = [f"{base} → {new}. {compared.description}", *context.headline(session, base, new), *drift_note]
    result = Diff(columns + ["layer"] * (layers is not None), rows, Presentation(notes, hide_unknown=True))
    result.drift = drift.factor
    return result


def _rank(is_changed: bool, net: float, name: str) -> tuple[int, float, str]:
    """What grew, then what shrank, then the rest; each by size."""
    return (0 if net > 0 else 1) if is_changed else 2, -abs(net), name


def _side(sample: Sample, group_of_item: Ints, length: int) -> _Side:
    present, amounts = sample.by(group_of_item)
    steady = robust.steady(amounts)
    columns = np.zeros((3, length))
    columns[:, present] = amounts.mean(1), steady.mean(1), robust.standard_error(steady, steady.sum(0))
    return _Side(*columns)


def _drift(
    session: Session, compared: scope.Compared, samples: tuple[Sample, Sample], by: str
) -> tuple[Drift, list[str]]:
    if compared.metric != TIME:
        return Drift(), []
    if len({record.summary.device_type for record in session.records.values()} - {None}) > 1:
        return Drift(), ["Drift: none taken out, since the hardware differs."]
    units, unit_of_item = units_of(compared.items)
    before, after = (_side(sample, unit_of_item, len(units)).steady for sample in samples)
    gauge = DriftGauge(units, before)
    drift = gauge.of_layers(after) if by == "layer" else gauge.of_ops(after)
    return drift, [context.drift_note(drift.factor)]


def _layers(compared: scope.Compared, groups: Groups) -> list[str | None]:
    layers: dict[int, set[str | None]] = defaultdict(set)
    for item, code in zip(compared.items, groups.of_item.tolist(), strict=True):
        layers[code].add(item.layer)
    return [next(iter(each)) if len(each := layers[code]) == 1 else None for code in range(len(groups.names))]
