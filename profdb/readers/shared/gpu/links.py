"""How a recording's events belong together: launches, steps, and the forward op of each backward op."""

from collections import Counter, defaultdict

import numpy as np

from profdb.model.arrays import Cover, containing, follow, match_in_time, outermost
from profdb.model.tables import Ints, Mask
from profdb.model.timeline import ForwardOps, Label, Role, no_links
from profdb.readers.shared.gpu.names import step_name
from profdb.readers.shared.gpu.recording import Columns

_BATCH = 2**19


def with_role(events: Columns, labels: list[Label], role: Role) -> Mask:
    mask: Mask = np.array([label.role == role for label in labels])[events.label]
    return mask


def launches(events: Columns, labels: list[Label]) -> Ints:
    """For each kernel, copy or fill, the call with its link. Links must differ between processes."""
    cause, linked = no_links(len(events.link)), events.link >= 0
    calls = np.flatnonzero(with_role(events, labels, Role.RUNTIME) & linked).astype(np.int32)
    if not len(calls):
        return cause
    calls = calls[np.argsort(events.link[calls], kind="stable")]
    keys, is_work = events.link[calls], with_role(events, labels, Role.KERNEL) & linked
    for first in range(0, len(cause), _BATCH):
        work = first + np.flatnonzero(is_work[first : first + _BATCH])
        found = np.searchsorted(keys, events.link[work]).clip(max=len(keys) - 1)
        is_found = keys[found] == events.link[work]
        cause[work[is_found]] = calls[found[is_found]]
    return cause


def forward_ops(events: Columns, labels: list[Label]) -> ForwardOps:
    """The ops inside a backward op are numbered too, by a count of their own thread."""
    numbered = with_role(events, labels, Role.OP) & (events.link >= 0)
    is_backward = np.array([label.phase == "backward" for label in labels])[events.label]
    backward, others = np.flatnonzero(numbered & is_backward), np.flatnonzero(numbered & ~is_backward)
    during = Cover(events.start_ns[backward], events.end_ns[backward])
    others = others[containing(during.starts, during.ends, events.start_ns[others]) < 0]
    found = match_in_time(
        events.link[others], events.start_ns[others], events.link[backward], events.start_ns[backward]
    )
    forward = follow(others, found)
    earlier = (forward >= 0) & (events.start_ns[forward] < events.start_ns[backward])
    return ForwardOps.of((backward[earlier], forward[earlier]))


def leading_lane(events: Columns, spans: Ints) -> int | None:
    """The thread whose annotations cover the most time."""
    covered = {}
    for lane in np.unique(events.lane[spans]).tolist():
        own = spans[events.lane[spans] == lane]
        covered[lane] = Cover(events.start_ns[own], events.end_ns[own]).total
    return max(covered, key=covered.__getitem__, default=None)


def step_markers(events: Columns, labels: list[Label], spans: Ints) -> dict[int, int]:
    """The ranges of one loop on one thread: the one that takes longest, of those that repeat."""
    names = {code: step_name(labels[code].name) for code in np.unique(events.label[spans]).tolist()}
    spans = spans[np.isin(events.label[spans], [code for code, name in names.items() if name])]
    loops, time_ns = defaultdict(list), Counter[tuple[int, str]]()
    for event in spans.tolist():
        if name := names[events.label[event]]:
            key = int(events.lane[event]), name.loop
            loops[key].append((event, name.number))
            time_ns[key] += int(events.end_ns[event] - events.start_ns[event])
    if not loops:
        return {}
    marked = dict(loops[max(loops, key=lambda key: (len(loops[key]) > 1, time_ns[key]))])
    found = np.array(list(marked))
    found = found[outermost(events.start_ns[found], events.end_ns[found])].tolist()
    is_numbered = len({marked[event] for event in found} - {None}) == len(found)
    return {event: marked[event] or 0 if is_numbered else place for place, event in enumerate(found)}
