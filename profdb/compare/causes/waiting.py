"""Time in which no work runs, by what the step waits for."""

from collections import Counter, defaultdict
from math import isclose

import numpy as np

from profdb.compare.causes import names
from profdb.compare.causes.cause import COMMUNICATION, COMPILE, IDLE, INPUT, PYTHON, Cause
from profdb.compare.load.calls import (
    COMMUNICATION_WAIT,
    COMPILE_WAIT,
    IDLE_WAIT,
    INPUT_WAIT,
    Call,
    Kind,
    Unit,
)
from profdb.compare.thresholds import MOST, NEARLY_ALL, NOTABLE, Thresholds
from profdb.compare.timing.speed import least_amount
from profdb.compare.timing.wait_table import WaitTable
from profdb.compare.timing.waiting import Waits, has_enough_runs
from profdb.compare.work.changed import ChangedWork
from profdb.model.layers import NO_LAYER, is_telling, shared_name, unnumbered


def wait_causes(table: WaitTable, work: ChangedWork, side: str, thresholds: Thresholds) -> list[Cause]:
    least_ps = least_amount(work.usual_whole, thresholds)
    in_layers, other_python = _python_in_layers(table, work, least_ps)
    idle = _cause(
        IDLE, names.BETWEEN_OPS, "time in which no op runs", table.of(IDLE_WAIT, *other_python), least_ps
    )
    loading = _cause(INPUT, names.INPUT, "waiting for input", table.of(INPUT_WAIT), least_ps)
    compiling = _cause(
        COMPILE, names.COMPILATION, "compilation during the steps", table.of(COMPILE_WAIT), least_ps
    )
    communication = _communication(table.of(COMMUNICATION_WAIT), work, least_ps)
    # Waits are erratic, so they count by what they add to the step. Compiling is not.
    erratic_ps = max(least_ps, thresholds.min_effect * work.usual_whole)
    large = [cause for cause in (idle, loading, communication) if abs(cause.net) >= erratic_ps]
    # How long a CPU's threads wait for each other depends on the machine's load.
    idle.may_be_machine = side == "host"
    for cause in large:
        if cause.is_confirmed and cause.net * idle.net < 0:
            _trade(idle, cause)
    compiling.shares = _shares(work, compiling.net, Kind.COMPILING)
    communication.shares = _shares(work, communication.net, Kind.COLLECTIVE)
    # A device has no ops for the time in which it waits.
    idle.shares = [(IDLE_WAIT, idle.net)] if side == "device" else _shares(work, idle.net, Kind.PYTHON)
    loading.shares = (
        [(INPUT_WAIT, loading.net)] if side == "device" else _shares(work, loading.net, Kind.LOADING)
    )
    return in_layers + large + [compiling] * (abs(compiling.net) >= least_ps)


def _cause(kind: str, name: str, what: str, waits: Waits, least_ps: float) -> Cause:
    why = f"{'more' if waits.net > 0 else 'less'} {what}"
    return Cause(kind, name, why, waits.net, waits.before, waits.differ(least_ps))


def _trade(idle: Cause, other: Cause) -> None:
    """A step that waits for one thing no longer waits for another, so that much of an opposite change is real too."""
    if not idle.is_confirmed:
        idle.net = min(idle.net, -other.net, key=abs)
    idle.is_confirmed, idle.may_be_machine = True, False


def _communication(waits: Waits, work: ChangedWork, least_ps: float) -> Cause:
    """The same collectives often take several times as long in another run, which is no change of the code."""
    cause = _cause(
        COMMUNICATION, names.COMMUNICATION, "time in communication with no compute beside it", waits, least_ps
    )
    by_op = Counter[str]()
    for call, change in _changes(work, Kind.COLLECTIVE).items():
        by_op[call.op] += round(change)
    cause.name = max(by_op, key=lambda op: cause.net * by_op[op], default=cause.name)
    before, after = (
        sum(part.calls for part in side.parts if part.call.kind == Kind.COLLECTIVE) for side in work.sides
    )
    if not isclose(before, after, rel_tol=NOTABLE):
        cause.why, cause.is_confirmed = f"{cause.why}; collectives {before:.4g} → {after:.4g}", True
    elif not has_enough_runs(len(waits.base), len(waits.new)):
        has_other_overlap = abs(by_op.total()) < MOST * abs(cause.net)
        cause.is_confirmed &= has_other_overlap
    return cause


def _python_in_layers(table: WaitTable, work: ChangedWork, least_ps: float) -> tuple[list[Cause], list[Unit]]:
    """One layer's time between ops is steady even where the whole step's is not. Also gives the other layers."""
    alike = defaultdict(list)
    for unit in table.python:
        if unit.layer != NO_LAYER:
            repeats = unnumbered(unit.layer)
            alike[repeats if is_telling(repeats) else unit.layer].append(unit)
    causes, named = [], set[str]()
    for units in alike.values():
        together = table.of(*units)
        if np.concatenate(together.base + together.new).max() < least_ps:
            continue
        # A busy machine often stalls the same layer in a few steps.
        own = [unit for unit in units if table.of(unit).differ_in_steps(NEARLY_ALL)]
        if own and abs(table.of(*own).net) >= least_ps:
            layers = {unit.layer for unit in own}
            cause = _cause(PYTHON, shared_name(layers), "Python time between ops", table.of(*own), least_ps)
            cause.is_confirmed, cause.shares = True, _shares(work, cause.net, Kind.PYTHON, layers)
            causes.append(cause)
            named |= layers
    return causes, [unit for unit in table.python if unit.layer not in named]


def _changes(work: ChangedWork, kind: Kind) -> dict[Call, float]:
    changes: dict[Call, float] = defaultdict(float)
    for sign, side, level in zip((-1, 1), work.sides, work.levels, strict=True):
        for part, time_ps in zip(side.parts, level.tolist(), strict=True):
            if part.call.kind == kind:
                changes[part.call] += sign * time_ps
    return changes


def _shares(
    work: ChangedWork, net: float, kind: Kind, layers: set[str] | None = None
) -> list[tuple[Call, float]]:
    """A wait's change, shared among the calls of a kind that changed in the same direction."""
    along = {
        call: change
        for call, change in _changes(work, kind).items()
        if change * net > 0 and (layers is None or call.layer in layers)
    }
    whole = sum(along.values())
    return [(call, net * change / whole) for call, change in along.items()]
