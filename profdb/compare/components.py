"""Everything that a regression can lie in, measured in each of some comparable runs."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from profdb.compare.drift import Drift, DriftGauge, agreed
from profdb.compare.figures import RunFigures
from profdb.compare.kinds import (
    COLLECTIVE,
    COMPILE,
    EVERYTHING,
    INPUT,
    LAYER,
    OP,
    PEAK,
    PYTHON,
    RUN_WIDE,
    STEP,
)
from profdb.compare.metrics import TIME, Metric
from profdb.compare.naming import Unit
from profdb.compare.noise import Noise, Spread
from profdb.compare.thresholds import Thresholds
from profdb.model.aliases import Floats, Ints, Mask
from profdb.model.layers import NO_LAYER, enclosing, shared_name, unnumbered
from profdb.model.schema import OTHER

# How the allowed rate of false alarms is shared out. Within a kind it goes by size.
_ALARM_SHARES = {LAYER: 0.52, OP: 0.03, COLLECTIVE: 0.05, PYTHON: 0.02, INPUT: 0.05, COMPILE: 0.02}
_ALARM_SHARES |= {EVERYTHING: 0.2, STEP: 0.05, PEAK: 0.1}
# Repeats that hold more of the model than this cannot be told from drift.
_NEARLY_ALL = 0.85


class Component(NamedTuple):
    kind: str
    name: str
    # Positions among the units; none for what concerns a whole run.
    units: Ints
    # The layers that a name such as `block_*/ffn` stands for.
    repeats: tuple[str, ...] = ()


class History(NamedTuple):
    """Each matrix has one row per run and one column per unit."""

    units: list[Unit]
    # In a usual step.
    amounts: Floats
    # In the step where each is smallest.
    least: Floats
    figures: list[RunFigures]


@dataclass
class Measurements:
    """Each matrix has one row per run."""

    units: list[Unit]
    # By unit, with each run's drift taken out.
    amounts: Floats
    drift: Floats
    layer_drift: Floats
    components: list[Component]
    # By component, as measured and with the drift taken out.
    measured: Floats
    values: Floats
    # The least growth that matters for each component. It also keeps logarithms of small values calm.
    floor: Floats
    # Each component's part of the allowed rate of false alarms.
    alarm_share: Floats

    @property
    def logs(self) -> Floats:
        return np.log(self.values + self.floor)

    def of_kind(self, *kinds: str) -> Mask:
        return np.array([component.kind in kinds for component in self.components], np.bool_)

    def noise(self, spread: Spread, assumed: Floats | float) -> Noise:
        return Noise(spread, assumed, self.alarm_share * self.of_kind(LAYER, OP))


class _Column(NamedTuple):
    component: Component
    measured: Floats
    # What each run's amount is divided by to take its drift out.
    drift: Floats | float
    floor: float


def measure(history: History, usual: slice, metric: Metric, thresholds: Thresholds) -> Measurements:
    """`usual` picks the runs that drift is measured against."""
    units, amounts = history.units, history.amounts
    reference = np.median(amounts[usual], axis=0)
    drift = layer_drift = np.ones(len(amounts))
    if metric == TIME:
        gauge = DriftGauge(units, reference)
        drift = np.array([gauge.of_ops(row).factor for row in amounts])
        layer_drift = np.array([gauge.of_layers(row).factor for row in amounts])
    computes = np.array([unit.kind == "compute" or metric != TIME for unit in units])
    # A slow machine explains slow waiting, but waiting need not shrink on a fast one.
    slowness = np.maximum(drift, 1)
    whole = float(reference[computes].sum() or reference.sum() or amounts.sum(axis=1).max())
    share = max(thresholds.min_share, 1e-4)
    drifts = {LAYER: layer_drift, OP: drift, COLLECTIVE: slowness}
    columns = [
        _Column(each, sums, drifts[each.kind], share * whole)
        for each in _groups(units, computes, reference)
        if (sums := amounts[:, each.units].sum(axis=1)).max() >= share * whole
    ]
    step, wait, peak, _ = np.array(history.figures).T
    if metric == TIME:
        step_ps = whole if np.isnan(step).all() else float(np.nanmedian(step))
        waiting, compiling = (
            amounts[:, [unit.kind == kind for unit in units]].sum(1) for kind in (INPUT, COMPILE)
        )
        # Waits are erratic, so they count only by what they add to the step. An unmarked run did not wait.
        wait = waiting if np.isnan(wait).all() else np.nan_to_num(wait)
        columns += _python_time(history, usual, layer_drift, share * whole)
        columns += _run_wide(INPUT, wait, slowness, max(thresholds.min_effect, share) * step_ps)
        columns += _run_wide(COMPILE, compiling, slowness, share * step_ps) if compiling.any() else []
        columns += _run_wide(EVERYTHING, whole * drift, 1, share * whole)
        columns += _run_wide(STEP, step, np.maximum(slowness, layer_drift), share * step_ps)
    if metric.name != "flops":
        columns += _run_wide(PEAK, peak, 1, 1)
    components = [column.component for column in columns]
    measured = np.array([column.measured for column in columns]).T.reshape(len(amounts), -1)
    values = np.array([column.measured / column.drift for column in columns]).T.reshape(measured.shape)
    return Measurements(
        units,
        amounts / np.where(computes, drift[:, None], slowness[:, None]),
        drift,
        layer_drift,
        components,
        measured,
        values,
        np.array([column.floor for column in columns]),
        _alarm_shares(components, values.mean(axis=0)),
    )


def _run_wide(kind: str, measured: Floats, drift: Floats | float, floor: float) -> list[_Column]:
    if (unknown := np.isnan(measured)).all():
        return []
    component = Component(kind, RUN_WIDE[kind], np.zeros(0, np.int64))
    filled = np.where(unknown, np.nanmedian(measured), measured)
    return [_Column(component, filled, np.where(unknown, 1, drift), floor)]


def _python_time(history: History, usual: slice, layer_drift: Floats, floor: float) -> list[_Column]:
    """A layer's least time between ops is steady even on a busy machine: some step goes undisturbed."""
    codes = {
        unit.layer: code
        for code, unit in enumerate(history.units)
        if unit.op == OTHER and unit.kind == "compute" and unit.layer != NO_LAYER
    }
    least = history.least[:, list(codes.values())]
    reference = np.median(least[usual], axis=0)
    drifts = (agreed(row, reference, np.sqrt(reference)) for row in least)
    drift = np.array([(own or Drift(other)).factor for own, other in zip(drifts, layer_drift, strict=True)])
    members = {layer: [code] for layer, code in codes.items()}
    components = [Component(PYTHON, layer, np.array(own)) for layer, own in members.items()]
    return [
        _Column(each, sums, drift, floor)
        for each in components + _repeated(PYTHON, members)
        if (sums := history.least[:, each.units].sum(axis=1)).max() >= floor
    ]


def _groups(units: list[Unit], computes: Mask, reference: Floats) -> list[Component]:
    by_op: dict[tuple[str, str], list[int]] = defaultdict(list)
    by_layer: dict[str, list[int]] = defaultdict(list)
    for code, unit in enumerate(units):
        if unit.kind == COLLECTIVE:
            by_op[COLLECTIVE, unit.op].append(code)
        elif computes[code]:
            by_op[OP, unit.op].append(code)
            for layer in enclosing(unit.layer) if unit.layer != NO_LAYER else ():
                by_layer[layer].append(code)
    # A layer that only wraps another would be tested twice.
    innermost = {(codes[0], len(codes)): layer for layer, codes in by_layer.items()}
    by_layer = {layer: by_layer[layer] for layer in innermost.values()}
    most = _NEARLY_ALL * reference[computes].sum()
    return [
        *(Component(kind, name, np.array(codes)) for (kind, name), codes in by_op.items()),
        *(Component(LAYER, name, np.array(codes)) for name, codes in by_layer.items()),
        *(each for each in _repeated(LAYER, by_layer) if reference[each.units].sum() < most),
    ]


def _repeated(kind: str, members: dict[str, list[int]]) -> list[Component]:
    """One component for all the repeats of a layer, such as the feed-forward part of every block."""
    alike: dict[str, list[str]] = defaultdict(list)
    for layer in members:
        alike[unnumbered(layer)].append(layer)
    return [
        Component(
            kind, shared_name(layers), np.concatenate([members[each] for each in layers]), tuple(layers)
        )
        for layers in alike.values()
        if len(layers) > 1
    ]


def _alarm_shares(components: list[Component], sizes: Floats) -> Floats:
    kinds = np.array([component.kind for component in components])
    shares = np.zeros(len(components))
    for kind in set(kinds.tolist()):
        own = np.maximum(sizes[kinds == kind], 1e-9)
        shares[kinds == kind] = _ALARM_SHARES[kind] * own / own.sum()
    return shares / shares.sum() if len(shares) else shares
