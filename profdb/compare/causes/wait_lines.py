"""The lines of code in which the host spends a change in waiting or in Python time."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from profdb.compare.causes import names
from profdb.compare.causes.cause import INPUT, PYTHON, Cause
from profdb.compare.load.idle_lines import IdleLines, Place
from profdb.compare.thresholds import NEARLY_ALL, NOTABLE, OWN_LINE_SHARE
from profdb.compare.timing.waiting import Waits
from profdb.compare.work.lines import EDITED, NEW, REMOVED, LinePairs

Belongs = Callable[[Place], bool]


def at_their_lines(
    waits: list[Cause], idle: tuple[IdleLines, IdleLines], lines: LinePairs, least_ps: float
) -> list[Cause]:
    """A wait that grew at several lines becomes one cause for each."""
    in_layers = {call.layer for cause in waits if _is_in_layers(cause) for call, _ in cause.shares}
    causes = []
    for cause in waits:
        belongs = _places_of(cause, in_layers)
        if belongs and cause.name == names.BETWEEN_OPS and not cause.is_confirmed:
            belongs = _confirm_in_changed_lines(cause, idle, belongs, lines, least_ps) or belongs
        causes += _split(cause, _changes(idle, belongs, cause.net)) if belongs else [cause]
    return causes


def _is_in_layers(cause: Cause) -> bool:
    return cause.kind == PYTHON and cause.name != names.BETWEEN_OPS


def _places_of(cause: Cause, named_layers: set[str]) -> Belongs | None:
    if cause.kind == INPUT:
        return lambda place: place.cause == "input"
    if cause.name == names.COMPILATION:
        return lambda place: place.cause == "compile"
    if cause.name == names.BETWEEN_OPS:
        return lambda place: place.cause not in ("input", "compile") and place.layer not in named_layers
    if _is_in_layers(cause):
        layers = {call.layer for call, _ in cause.shares}
        return lambda place: place.layer in layers
    return None


def _confirm_in_changed_lines(
    cause: Cause, idle: tuple[IdleLines, IdleLines], belongs: Belongs, lines: LinePairs, least_ps: float
) -> Belongs | None:
    """All the time between ops is erratic. That in the lines which a commit changed is the commit's own."""

    def is_changed(place: Place) -> bool:
        is_python = belongs(place) and place.cause == "python"
        return is_python and lines.line(place.line).change in (NEW, EDITED, REMOVED)

    before, after = (sum(each * is_changed(place) for place, each in side.items()) for side in idle)
    waits = Waits([np.asarray(before)], [np.asarray(after)], np.ones(1), np.ones(1))
    if abs(waits.net) < least_ps or waits.net * cause.net <= 0 or not waits.differ_in_steps(NEARLY_ALL):
        return None
    part = min(waits.net / cause.net, 1)
    cause.shares = [(call, part * net) for call, net in cause.shares]
    cause.net, cause.base, cause.is_confirmed, cause.kind = part * cause.net, waits.before, True, PYTHON
    return is_changed


def _changes(
    idle: tuple[IdleLines, IdleLines], belongs: Belongs, net: float
) -> dict[str, tuple[float, float]]:
    """By line, largest first: its time before, and its change as a part of `net`."""
    times: dict[str, list[float]] = defaultdict(lambda: [0, 0])
    for which, side in enumerate(idle):
        for place, by_step in side.items():
            if place.line and belongs(place):
                times[place.line][which] += float(by_step.mean())
    parts = {line: (before, (after - before) / net) for line, (before, after) in times.items() if net}
    return dict(sorted(parts.items(), key=lambda item: (-item[1][1], item[0])))


def _split(cause: Cause, changes: dict[str, tuple[float, float]]) -> list[Cause]:
    large = {line: each for line, each in changes.items() if each[1] >= OWN_LINE_SHARE}
    whole = sum(part for _, part in large.values())
    if whole < NEARLY_ALL or not cause.is_confirmed:
        notable = (line for line, (_, part) in changes.items() if part >= NOTABLE)
        return [replace(cause, source_line=next(notable, None))]
    why = (
        f"{'more' if cause.net > 0 else 'less'} Python time, outside any op"
        if cause.kind == PYTHON
        else cause.why
    )
    return [
        replace(
            cause,
            why=why,
            net=cause.net * part / whole,
            base=before,
            shares=[(call, net * part / whole) for call, net in cause.shares],
            source_line=line,
        )
        for line, (before, part) in large.items()
    ]
