"""The groups of units in which a change of speed can lie: each layer at each depth, its repeats, and each op."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from profdb.compare.load.calls import Kind, Unit
from profdb.compare.thresholds import FALSE_ALARM_RATES, NEARLY_ALL, PART_SPREAD, Thresholds
from profdb.compare.timing.drift import DriftGauge
from profdb.compare.timing.noise import Scale
from profdb.model.aliases import Floats
from profdb.model.layers import NO_LAYER, enclosing, is_telling, shared_name, unnumbered

LAYER, OP = "layer", "op"


class Group(NamedTuple):
    by: str
    name: str
    # Positions among the units.
    units: list[int]
    # How many layers a name such as `block_*/ffn` stands for.
    repeats: int = 1


class Groups:
    def __init__(self, units: list[Unit], amounts: Floats, reference: Floats, floor: float) -> None:
        """`amounts` has one row per run. Groups that never reach `floor` are left out."""
        self.floor = floor
        largest = amounts.max(axis=0, initial=0)
        self.all = [group for group in _groups(units, reference) if largest[group.units].sum() >= floor]
        self._members = np.array([unit for group in self.all for unit in group.units], np.int64)
        self._starts = np.cumsum([0, *(len(group.units) for group in self.all)])[:-1]
        self.is_op = np.array([group.by == OP for group in self.all], np.bool_)
        self._sizes = self.sums(amounts).mean(axis=0) + floor

    def sums(self, amounts: Floats) -> Floats:
        """From one column per unit to one per group."""
        return (
            np.add.reduceat(amounts[:, self._members], self._starts, axis=1) if self.all else amounts[:, :0]
        )

    def drifts(self, amounts: Floats, gauge: DriftGauge | None) -> Floats:
        """For each run and group: a layer is held against the other layers, and an op against the other ops."""
        both = np.array(
            [(gauge.of_layers(run), gauge.of_ops(run)) if gauge else (1.0, 1.0) for run in amounts]
        )
        return both[:, self.is_op.astype(int)]

    def without_drift(self, amounts: Floats, gauge: DriftGauge | None) -> Floats:
        return self.sums(amounts) / self.drifts(amounts, gauge)

    def scale(self, side: str, thresholds: Thresholds, scatter: float = 0) -> Scale:
        """`scatter` is that of single ops in two runs, and stands in for a spread that few runs cannot show."""
        rates = np.zeros(len(self.all))
        for by, own in ((OP, self.is_op), (LAYER, ~self.is_op)):
            rates[own] = FALSE_ALARM_RATES[by] * self._sizes[own] / self._sizes[own].sum()
        return Scale(self.floor, thresholds.min_effect, max(PART_SPREAD[side], scatter / 2), rates, rates)


def _groups(units: list[Unit], reference: Floats) -> list[Group]:
    by_op, by_layer = defaultdict(list), defaultdict(list)
    for at, unit in enumerate(units):
        by_op[unit.op, unit.kind].append(at)
        for layer in enclosing(unit.layer) if unit.layer != NO_LAYER and unit.kind != Kind.ERRATIC else ():
            by_layer[layer].append(at)
    # A layer that only wraps another would be tested twice.
    innermost = {(own[0], len(own)): layer for layer, own in by_layer.items()}
    alike = defaultdict(list)
    for layer in innermost.values():
        alike[unnumbered(layer)].append(layer)
    repeated = [
        Group(LAYER, shared_name(layers), [at for layer in layers for at in by_layer[layer]], len(layers))
        for layers in alike.values()
        if len(layers) > 1 and is_telling(shared_name(layers))
    ]
    return [
        *(Group(LAYER, layer, by_layer[layer]) for layer in innermost.values()),
        # Repeats that hold nearly all of the model cannot be told from drift.
        *(group for group in repeated if reference[group.units].sum() < NEARLY_ALL * reference.sum()),
        *(Group(OP, op, own) for (op, _), own in by_op.items()),
    ]
