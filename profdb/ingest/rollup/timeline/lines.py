"""The line of the user's code that each event belongs to, by the times at which a recording saw lines begin."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from profdb.ingest.rollup.timeline.contexts import Contexts
from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.stretches import EARLIEST, Schedule
from profdb.io.paging import paged
from profdb.model.arrays import follow, group, look_up, nearest, where
from profdb.model.profile import PS_PER_US
from profdb.model.tables import Ints, Mask
from profdb.model.timeline import NONE, Role, Stamps, no_links

# The profiler's clock and that of the stamps agree to within this.
_CLOCK_ERROR_PS = 5 * PS_PER_US


class Lines(NamedTuple):
    names: list[str]
    # For each event, a position in `names`. NONE for a span around Python, which runs many lines.
    of_event: Ints
    # The line that the thread of the steps is in at each moment.
    schedule: Schedule


def find_lines(events: Events, contexts: Contexts) -> Lines | None:
    if (stamps := events.timeline.lines) is None:
        return None
    schedules = {track: _schedule(own) for track, own in stamps.by_track.items()}
    is_backward = look_up(np.array([each.phase == "backward" for each in contexts.items]), contexts.of_event)
    line, is_in_one_line = no_links(len(events)), np.zeros(len(events), np.bool_)
    for track, schedule in schedules.items():
        own = where(events.timeline.track == track)
        line[own], is_in_one_line[own] = _stamped(events, own, schedule)
    # Autograd's own thread runs no Python. It works for the line that waits for it.
    unseen = where(is_backward & (line < 0) & ~events.on_device)
    line[unseen], is_in_one_line[unseen] = _stamped(events, unseen, schedules[stamps.step_track])

    is_op = events.with_role(Role.OP, Role.KERNEL, Role.RUNTIME)
    # A short op at the edge of a longer one could fall on the wrong side of a stamp.
    follows_parent = np.append(is_op & is_in_one_line, False)[events.parent]
    up = np.where(events.cause >= 0, events.cause, events.parent)
    line = follow(line, nearest(up, (line >= 0) & ~follows_parent & (events.cause < 0)))
    line = _with_forward_lines(events, contexts, up, line, is_op)
    line[~is_op & (events.duration_ps > 0) & ~is_backward] = NONE
    return Lines(stamps.names, paged(line), schedules[stamps.step_track])


def _schedule(stamps: Stamps) -> Schedule:
    edges, owner = np.append(EARLIEST, stamps.time_ps), np.append(NONE, stamps.line).astype(np.int32)
    lasts = np.append(edges[1:] > edges[:-1], True)
    return Schedule(edges[lasts], owner[lasts])


def _stamped(events: Events, chosen: Ints, schedule: Schedule) -> tuple[Ints, Mask]:
    """The line that called each event, and whether no other line ran inside it."""
    margin_ps = np.minimum(events.duration_ps[chosen] // 2, _CLOCK_ERROR_PS)
    first = schedule.edges.searchsorted(events.start_ps[chosen] + margin_ps, side="right") - 1
    last = schedule.edges.searchsorted(events.end_ps(chosen) - margin_ps, side="right") - 1
    return schedule.owner[first], last <= first


def _with_forward_lines(events: Events, contexts: Contexts, up: Ints, stamped: Ints, is_op: Mask) -> Ints:
    backward, forward = events.timeline.forward
    forward_op = no_links(len(events))
    forward_op[backward] = forward
    forward_op = follow(forward_op, nearest(up, forward_op >= 0))
    line = _with_recomputed_lines(events, contexts, up, stamped, is_op)
    is_recomputed = look_up(np.array([each.recomputed for each in contexts.items]), contexts.of_event)
    mirrors = where((forward_op >= 0) & ~(is_recomputed & (line >= 0)))
    # The forward op of a gradient's gradient is backward work itself.
    for _ in range(2):
        found = line[forward_op[mirrors]]
        line[mirrors] = np.where(found >= 0, found, stamped[mirrors])
    return line


def _with_recomputed_lines(events: Events, contexts: Contexts, up: Ints, stamped: Ints, is_op: Mask) -> Ints:
    """What a checkpoint repeats has a line at which its layer ran that op forward, or NONE."""
    line = stamped.copy()
    is_recomputed = look_up(np.array([each.recomputed for each in contexts.items]), contexts.of_event)
    if not is_recomputed.any():
        return line
    is_forward = look_up(np.array([each.phase != "backward" for each in contexts.items]), contexts.of_event)
    is_outermost = events.with_role(Role.OP) & ~np.append(is_op & (is_forward | is_recomputed), False)[up]

    def cases(chosen: Ints) -> tuple[Ints, list[tuple[object, int]]]:
        case, first = group(events.label[chosen], contexts.of_event[chosen], stamped[chosen])
        calls = [
            ((events.labels[events.label[event]].name, contexts.items[contexts.of_event[event]].path), own)
            for event, own in zip(chosen[first].tolist(), stamped[chosen[first]].tolist(), strict=True)
        ]
        return case, list(calls)

    forward_lines: dict[object, list[int]] = defaultdict(list)
    for call, own in cases(where(is_forward & events.with_role(Role.OP)))[1]:
        forward_lines[call].append(own)
    repeats = where(is_recomputed & is_outermost)
    case, calls = cases(repeats)
    found = [
        own if own in forward_lines[call] else next(iter(forward_lines[call]), NONE) for call, own in calls
    ]
    of_repeat = no_links(len(events))
    of_repeat[repeats] = np.array(found, np.int32)[case]
    line[is_recomputed] = follow(of_repeat, nearest(up, is_recomputed & is_outermost))[is_recomputed]
    return line
