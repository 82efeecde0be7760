"""From all the suspects that moved to the few that explain it, the worst first."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from profdb.compare.naming import NO_LAYER
from profdb.compare.suspects import EVERYTHING, INPUT, PEAK, STEP, Lineup
from profdb.model.tables import Floats, Mask

_MOST = 0.8
# Beside the worst cause, one this small is mostly its side effect.
_SIDE_EFFECT = 0.05


class Movement(NamedTuple):
    """In the direction that is looked for, so growth is positive when looking for growth."""

    # By suspect.
    moved: Mask
    net: Floats
    limit: Floats
    size: Floats
    # By unit.
    unit_net: Floats


def causes(lineup: Lineup, movement: Movement) -> list[int]:
    """Positions among the suspects."""
    by_kind: dict[str, list[int]] = defaultdict(list)
    for code in sorted(np.flatnonzero(movement.moved).tolist(), key=lambda code: -movement.net[code]):
        by_kind[lineup.suspects[code].kind].append(code)
    found = _with_ops(lineup, movement, _layers(lineup, movement, by_kind["layer"]), by_kind["op"])
    found += by_kind["collective"] + by_kind[INPUT] + by_kind[EVERYTHING]
    explained = sum(movement.net[code] for code in found if code not in by_kind[EVERYTHING])
    found += [
        code
        for code in by_kind[STEP]
        if movement.net[code] - explained > max(movement.limit[code], explained)
    ]
    found.sort(key=lambda code: -movement.net[code])
    found = [code for code in found if movement.net[code] >= _SIDE_EFFECT * movement.net[found[0]]]
    # Work in a data loader's own threads can outgrow the wait that it causes.
    step_net = movement.net[lineup.of_kind(STEP)]
    leading = [
        code for code in by_kind[INPUT] if len(step_net) and movement.net[code] > 0.5 * step_net[0] > 0
    ]
    return list(dict.fromkeys(leading + found + by_kind[PEAK]))


def detail(lineup: Lineup, movement: Movement, code: int) -> str | None:
    """The op that moved most in a layer, or the layer in which an op moved most."""
    suspect = lineup.suspects[code]
    if suspect.kind not in ("layer", "op"):
        return None
    parts: dict[str, float] = defaultdict(float)
    for unit in suspect.units.tolist():
        name = lineup.units[unit].op if suspect.kind == "layer" else lineup.units[unit].layer
        parts[name] += movement.unit_net[unit]
    largest = max(parts, key=lambda name: parts[name])
    if largest == NO_LAYER or (suspect.kind == "op" and parts[largest] < 0.5 * movement.net[code]):
        return None
    return largest


def _layers(lineup: Lineup, movement: Movement, moved: list[int]) -> list[int]:
    """A layer gives way to the few parts of it that explain its change."""
    by_name = {lineup.suspects[code].name: code for code in moved}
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


def _with_ops(lineup: Lineup, movement: Movement, layers: list[int], ops: list[int]) -> list[int]:
    """An op is a cause where no layer explains it, and replaces the layers that it explains together."""
    owner = np.full(len(lineup.units), -1)
    for code in layers:
        owner[lineup.suspects[code].units] = code
    found = dict.fromkeys(layers)
    for op in ops:
        units = lineup.suspects[op].units
        net = movement.unit_net[units]
        within = {code: net[owner[units] == code].sum() for code in set(owner[units].tolist()) - {-1}}
        by_layer: dict[str, float] = defaultdict(float)
        for unit, its_net in zip(units.tolist(), net.tolist(), strict=True):
            by_layer[lineup.units[unit].layer] += its_net
        explained = [code for code, its_net in within.items() if its_net > _MOST * movement.net[code]]
        if (
            explained
            and max(by_layer.values()) < 0.6 * movement.net[op]
            and not _is_local(lineup, op, within, movement)
        ):
            found = {code: None for code in [*found, op] if code not in explained}
        elif movement.net[op] - sum(within.values()) > movement.limit[op]:
            found[op] = None
    return list(found)


def _is_local(lineup: Lineup, op: int, within: dict[int, float], movement: Movement) -> bool:
    """Whether the op changed in one layer only, though it also runs elsewhere."""
    layer = max(within, key=lambda code: within[code])
    elsewhere = np.setdiff1d(lineup.suspects[op].units, lineup.suspects[layer].units)
    return len(elsewhere) > 0 and within[layer] > _MOST * movement.net[op]
