"""Time in which no work runs, by what the step waits for."""

from collections import defaultdict
from collections.abc import Iterator
from math import isclose

import numpy as np

from profdb.compare.causes import names
from profdb.compare.causes.cause import COMMUNICATION, COMPILE, IDLE, INPUT, PYTHON, Cause
from profdb.compare.load import calls
from profdb.compare.load.calls import Call, Kind, Unit
from profdb.compare.thresholds import MOST, NEARLY_ALL, NOTABLE, Thresholds
from profdb.compare.timing.drift import slowness
from profdb.compare.timing.speed import least_amount
from profdb.compare.timing.waiting import Waits, has_enough_runs
from profdb.compare.work.alignment import renamed
from profdb.compare.work.changed import ChangedWork
from profdb.compare.work.paired import Paired
from profdb.model.aliases import Floats
from profdb.model.layers import NO_LAYER, enclosing, is_telling, shared_name, unnumbered
from profdb.model.schema import OTHER

_Table = dict[Unit, Floats]


class Waiting:
    def __init__(
        self, paired: Paired, work: ChangedWork, drifts: tuple[Floats, Floats], thresholds: Thresholds
    ) -> None:
        self._work, self._side, self._drifts = work, paired.side, drifts
        units, layer_names = paired.loader.units.items, paired.layer_names
        self._weight = work.sides[0].samples[-1].main_weight
        self._least_ps = least_amount(work.usual_whole, thresholds)
        # Waits are erratic, so they count by what they add to the step. Compiling is not.
        self._least_in_all_ps = max(self._least_ps, thresholds.min_effect * work.usual_whole)
        self._steps = [[sample.by_step.shape[1] for sample in each.samples] for each in work.sides]
        layers = [
            {part.call.layer for part in each.parts if part.call.kind == Kind.PYTHON} for each in work.sides
        ]
        shared = layers[0] & layers[1]
        self._tables: list[list[_Table]] = [[], []]
        for tables, each, own_names in zip(self._tables, work.sides, (layer_names, {}), strict=True):
            for sample in each.samples:
                table: _Table = {}
                tables.append(table)
                for code, by_step in zip(sample.unit.tolist(), sample.by_step, strict=True):
                    if (unit := units[code]).kind in (Kind.PYTHON, Kind.WAIT):
                        # The time between the ops of a layer that only one side has lay in the layer around it.
                        layer = next(
                            (
                                outer
                                for outer in reversed(enclosing(renamed(unit.layer, own_names)))
                                if outer in shared
                            ),
                            NO_LAYER,
                        )
                        unit = unit._replace(layer=layer)
                        table[unit] = table.get(unit, 0) + by_step
        self._python = [Unit(Kind.PYTHON, layer, OTHER) for layer in sorted(shared | {NO_LAYER})]

    def causes(self) -> list[Cause]:
        in_layers = list(self._python_in_layers())
        between_ops = self._in_all(
            IDLE, names.BETWEEN_OPS, "time in which no op runs", [calls.IDLE_WAIT.unit, *self._python]
        )
        others = [
            self._in_all(INPUT, names.INPUT, "waiting for input", [calls.INPUT_WAIT.unit]),
            self._in_all(
                COMPILE, names.COMPILATION, "compilation during the steps", [calls.COMPILE_WAIT.unit]
            ),
            self._communication(),
        ]
        large = [
            cause
            for cause in (between_ops, *others)
            if abs(cause.net) >= (self._least_ps if cause.kind == COMPILE else self._least_in_all_ps)
        ]
        # How long a CPU's threads wait for each other depends on the machine's load.
        between_ops.may_be_machine = self._side == "host"
        # A step that waits for one thing no longer waits for another, so that much of an opposite change is real too.
        for named in [
            cause for cause in large if cause.is_confirmed and cause.kind in (INPUT, COMMUNICATION)
        ]:
            if between_ops in large and between_ops.net * named.net < 0:
                traded = (
                    between_ops.net if between_ops.is_confirmed else min(between_ops.net, -named.net, key=abs)
                )
                between_ops.net, between_ops.is_confirmed, between_ops.may_be_machine = traded, True, False
        for cause, carriers in zip(others, (Kind.LOADING, Kind.COMPILING, Kind.COLLECTIVE), strict=True):
            cause.shares = self._shares(cause.net, carriers)
        if self._side == "device":
            between_ops.shares, others[0].shares = (
                [(calls.IDLE_WAIT, between_ops.net)],
                [(calls.INPUT_WAIT, others[0].net)],
            )
        else:
            between_ops.shares = self._shares(between_ops.net, Kind.PYTHON)
        return in_layers + large + self._overlap()

    def _waits(self, units: list[Unit]) -> Waits:
        base, new = (
            [
                sum((table[unit] for unit in units if unit in table), np.zeros(count))
                for table, count in zip(tables, steps, strict=True)
            ]
            for tables, steps in zip(self._tables, self._steps, strict=True)
        )
        return Waits(base, new, *(slowness(units[0], self._side, each) for each in self._drifts))

    def _cause(self, kind: str, name: str, what: str, waits: Waits, is_confirmed: bool) -> Cause:
        why = f"{'more' if waits.net > 0 else 'less'} {what}"
        return Cause(kind, name, why, self._weight * waits.net, self._weight * waits.before, is_confirmed)

    def _in_all(self, kind: str, name: str, what: str, units: list[Unit]) -> Cause:
        waits = self._waits(units)
        return self._cause(kind, name, what, waits, waits.differ(self._least_ps))

    def _communication(self) -> Cause:
        """The same collectives often take several times as long in another run, which is no change of the code."""
        cause = self._in_all(
            COMMUNICATION,
            names.COMMUNICATION,
            "time in communication with no compute beside it",
            [calls.COMMUNICATION_WAIT.unit],
        )
        by_op: dict[str, list[float]] = defaultdict(lambda: [0, 0, 0, 0])
        for which, (side, level) in enumerate(zip(self._work.sides, self._work.levels, strict=True)):
            for part, time_ps in zip(side.parts, level.tolist(), strict=True):
                if part.call.kind == Kind.COLLECTIVE:
                    by_op[part.call.op][which] += part.calls
                    by_op[part.call.op][2 + which] += time_ps
        before, after, old_ps, new_ps = np.array(list(by_op.values())).reshape(-1, 4).sum(axis=0)
        cause.name = max(
            by_op, key=lambda op: cause.net * (by_op[op][3] - by_op[op][2]), default=names.COMMUNICATION
        )
        has_other_calls = not isclose(before, after, rel_tol=NOTABLE)
        cause.why += f"; collectives {before:.4g} → {after:.4g}" * has_other_calls
        has_other_overlap = abs(new_ps - old_ps) < MOST * abs(cause.net)
        is_sure = has_other_overlap or has_enough_runs(*map(len, self._tables))
        cause.is_confirmed = has_other_calls or (cause.is_confirmed and is_sure)
        return cause

    def _python_in_layers(self) -> Iterator[Cause]:
        """One layer's time between ops is steady even where the whole step's is not."""
        alike = defaultdict(list)
        for unit in self._python:
            if unit.layer != NO_LAYER:
                repeats = unnumbered(unit.layer)
                alike[repeats if is_telling(repeats) else unit.layer].append(unit)
        for units in alike.values():
            waits = self._waits(units)
            if np.concatenate(waits.base + waits.new).max() < self._least_ps:
                continue
            # A busy machine often stalls the same layer in a few steps.
            own = [unit for unit in units if self._waits([unit]).differ_in_steps(NEARLY_ALL)]
            if not own:
                continue
            cause = self._cause(
                PYTHON,
                shared_name(unit.layer for unit in own),
                "Python time between ops",
                self._waits(own),
                True,
            )
            if abs(cause.net) >= self._least_ps:
                layers = {unit.layer for unit in own}
                cause.shares = self._shares(cause.net, Kind.PYTHON, layers)
                self._python = [unit for unit in self._python if unit not in own]
                yield cause

    def _overlap(self) -> list[Cause]:
        cause = self._in_all(IDLE, names.OVERLAP, "work runs side by side", [calls.OVERLAP.unit])
        # A device's streams overlap alike in every step, and a CPU's threads do not.
        cause.net, cause.base, cause.is_confirmed = (
            -cause.net,
            0,
            cause.is_confirmed or self._side == "device",
        )
        cause.may_be_machine = self._side == "host"
        return [cause] * (
            abs(cause.net) >= (self._least_ps if self._side == "device" else self._least_in_all_ps)
        )

    def _shares(self, net: float, kind: Kind, layers: set[str] | None = None) -> list[tuple[Call, float]]:
        """A wait's change, shared among the calls of a kind that changed in the same direction."""
        changes: dict[Call, float] = defaultdict(float)
        for sign, side, level in zip((-1, 1), self._work.sides, self._work.levels, strict=True):
            for part, time_ps in zip(side.parts, level.tolist(), strict=True):
                if part.call.kind == kind and (layers is None or part.call.layer in layers):
                    changes[part.call] += sign * time_ps
        along = {call: change for call, change in changes.items() if change * net > 0}
        whole = sum(along.values())
        return [(call, net * change / whole) for call, change in along.items()]
