"""From all the components that moved to the few that explain it, the worst first."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from profdb.compare.components import Measurements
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
from profdb.model.aliases import Floats, Mask
from profdb.model.layers import NO_LAYER, levels
from profdb.model.schema import OTHER

_MOST = 0.8
# How many times as large a change in time must be to count for more than a change in work.
FAR_LARGER = 5
# Beside the worst cause, one this small is mostly its side effect.
_SIDE_EFFECT = 0.05


class Movement(NamedTuple):
    """In the direction that is looked for, so growth is positive when looking for growth."""

    # By component.
    moved: Mask
    net: Floats
    limit: Floats
    size: Floats
    # By unit.
    unit_net: Floats


class Cause(NamedTuple):
    """A row of `check` or `changes`. Amounts are per step, at the baseline's speed."""

    name: str
    kind: str
    why: str
    base: float
    net: float
    # As measured, where that is not the sum of the two above.
    new: float | None = None
    limit: float | None = None
    detail: str | None = None


def causes(measured: Measurements, movement: Movement) -> list[int]:
    """Positions among the components."""
    by_kind: dict[str, list[int]] = defaultdict(list)
    for code in sorted(np.flatnonzero(movement.moved).tolist(), key=lambda code: -movement.net[code]):
        by_kind[measured.components[code].kind].append(code)
    layers = _with_repeats(measured, movement, by_kind[LAYER], _layers(measured, movement, by_kind[LAYER]))
    found = _with_ops(measured, movement, layers, by_kind[OP])
    singles = [code for code in by_kind[PYTHON] if not measured.components[code].repeats]
    python = _with_repeats(measured, movement, by_kind[PYTHON], singles)
    found = [code for code in found if not _is_explained(measured, movement, code, python)] + python
    found += by_kind[COLLECTIVE] + by_kind[INPUT] + by_kind[COMPILE] + by_kind[EVERYTHING]
    explained = sum(movement.net[code] for code in found if code not in by_kind[EVERYTHING])
    found += [
        code
        for code in by_kind[STEP]
        if movement.net[code] - explained > max(movement.limit[code], explained)
    ]
    found.sort(key=lambda code: -movement.net[code])
    found = [code for code in found if movement.net[code] >= _SIDE_EFFECT * movement.net[found[0]]]
    # Work in a data loader's own threads can outgrow the wait that it causes.
    step_net = movement.net[measured.of_kind(STEP)]
    leading = [
        code for code in by_kind[INPUT] if len(step_net) and movement.net[code] > 0.5 * step_net[0] > 0
    ]
    return list(dict.fromkeys(leading + found + by_kind[PEAK]))


def described(measured: Measurements, movement: Movement, code: int, word: str, sign: int = 1) -> Cause:
    """`word` says what it became, such as `slower`. With a `sign` of -1, the movement is one of shrinking."""
    component, detail = measured.components[code], _detail(measured, movement, code)
    where = f", mostly in {detail}" if detail else ""
    more = "more" if sign > 0 else "less"
    why = {
        PYTHON: "Python time between ops",
        COLLECTIVE: f"{more} time in communication",
        INPUT: f"{more} waiting for input",
        COMPILE: f"{more} compilation during the steps",
        EVERYTHING: f"every layer and op is {word} by about as much",
        STEP: f"{more} idle time, in which no op runs",
        PEAK: f"{more} memory held at once",
    }.get(
        component.kind, f"the same work, {word}{where}" if word in ("slower", "faster") else f"{word}{where}"
    )
    if OTHER in (component.name, detail) and word in ("slower", "faster"):
        why = f"{more} time between ops, in Python or waiting"
    if component.repeats:
        why += f", in {len(component.repeats)} layers alike"
    name, kind = component.name, component.kind
    if name == OTHER and not detail and word in ("slower", "faster"):
        name, kind = RUN_WIDE[STEP], STEP
        why = f"{more} time outside every op and layer, in Python or waiting, as for input that nothing marks"
    net, limit = sign * movement.net[code], movement.limit[code]
    return Cause(name, kind, why, movement.size[code], net, None, limit, detail)


def _detail(measured: Measurements, movement: Movement, code: int) -> str | None:
    """The op that moved most in a layer, or the layer in which an op moved most."""
    component = measured.components[code]
    if component.kind not in (LAYER, OP):
        return None
    parts: dict[str, float] = defaultdict(float)
    for unit in component.units.tolist():
        name = measured.units[unit].op if component.kind == LAYER else measured.units[unit].layer
        parts[name] += movement.unit_net[unit]
    largest = max(parts, key=lambda name: parts[name])
    if largest == NO_LAYER or (component.kind == "op" and parts[largest] < 0.5 * movement.net[code]):
        return None
    return largest


def _layers(measured: Measurements, movement: Movement, moved: list[int]) -> list[int]:
    """A layer gives way to the few parts of it that explain its change."""
    by_name = {
        measured.components[code].name: code for code in moved if not measured.components[code].repeats
    }
    inside: dict[str, list[int]] = defaultdict(list)
    for name in sorted(by_name, key=lambda name: -name.count("/")):
        code, parts = by_name[name], inside[name]
        unexplained = movement.net[code] - movement.net[parts].sum()
        is_widespread = len(parts) > 1 and movement.size[parts].sum() > _MOST * movement.size[code]
        if not parts or is_widespread or unexplained > max(movement.limit[code], 0.4 * movement.net[code]):
            parts = [code]
        around = name.rpartition("/")[0]
        while around and around not in by_name:
            around = around.rpartition("/")[0]
        if name:
            inside[around] += parts
    return inside[""]


def _with_repeats(
    measured: Measurements, movement: Movement, moved: list[int], found: list[int]
) -> list[int]:
    """The repeats of a layer stand for their members, and for the layers around them, if most of them moved."""
    repeated = [code for code in moved if _is_widespread(measured, movement, code)]
    # The smallest that explains the change is the most telling.
    for code in sorted(repeated, key=lambda code: len(measured.components[code].units)):
        units = measured.components[code].units
        shared = {each: np.intersect1d(measured.components[each].units, units) for each in found}
        inside = [each for each in found if len(shared[each]) == len(measured.components[each].units)]
        nets = [movement.net[each] for each in inside if measured.components[each].repeats]
        if movement.net[code] - sum(nets) > max(movement.limit[code], 0.2 * movement.net[code]) or not nets:
            found = [
                each
                for each in found
                if each not in inside and not _is_explained(measured, movement, each, [code])
            ]
            found.append(code)
    return found


def _is_widespread(measured: Measurements, movement: Movement, code: int) -> bool:
    component = measured.components[code]
    if not component.repeats:
        return False
    depth, nets = component.name.count("/") + 1, dict.fromkeys(component.repeats, 0.0)
    for unit in component.units.tolist():
        nets["/".join(levels(measured.units[unit].layer)[:depth])] += movement.unit_net[unit]
    return bool(np.quantile(list(nets.values()), 0.25) > 0.3 * np.mean(list(nets.values())) > 0)


def _is_explained(measured: Measurements, movement: Movement, code: int, others: list[int]) -> bool:
    """Whether most of a component's change lies in the others."""
    if not others:
        return False
    theirs = np.concatenate([measured.components[each].units for each in others])
    shared = np.intersect1d(measured.components[code].units, theirs)
    return bool(movement.unit_net[shared].sum() > 0.6 * movement.net[code])


def _with_ops(measured: Measurements, movement: Movement, layers: list[int], ops: list[int]) -> list[int]:
    """An op is a cause where no layer explains it, and replaces the layers that it explains together."""
    owner = np.full(len(measured.units), -1)
    for code in layers:
        owner[measured.components[code].units] = code
    found = dict.fromkeys(layers)
    for op in ops:
        units = measured.components[op].units
        net = movement.unit_net[units]
        within = {code: net[owner[units] == code].sum() for code in set(owner[units].tolist()) - {-1}}
        by_layer: dict[str, float] = defaultdict(float)
        for unit, its_net in zip(units.tolist(), net.tolist(), strict=True):
            by_layer[measured.units[unit].layer] += its_net
        explained = [code for code, its_net in within.items() if its_net > _MOST * movement.net[code]]
        if (
            explained
            and max(by_layer.values()) < 0.6 * movement.net[op]
            and not _is_local(measured, op, within, movement)
        ):
            found = {code: None for code in [*found, op] if code not in explained}
        elif movement.net[op] - sum(within.values()) > movement.limit[op]:
            found[op] = None
    return list(found)


def _is_local(measured: Measurements, op: int, within: dict[int, float], movement: Movement) -> bool:
    """Whether the op changed in one layer only, though it also runs elsewhere."""
    layer = max(within, key=lambda code: within[code])
    elsewhere = np.setdiff1d(measured.components[op].units, measured.components[layer].units)
    return len(elsewhere) > 0 and within[layer] > _MOST * movement.net[op]
