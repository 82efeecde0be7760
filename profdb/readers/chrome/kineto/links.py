"""Which launch a kernel comes from, and which forward op a backward op."""

from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from profdb.arrays import follow, group, match, match_in_time
from profdb.readers.chrome.arguments import integers, parsed
from profdb.readers.chrome.kineto.labels import is_device_work, is_host_work, is_runtime
from profdb.readers.chrome.trace import Trace
from profdb.readers.shared.timeline import Codes, Timeline, no_links
from profdb.tables import MISSING, Ints


class _Ids(msgspec.Struct, gc=False):
    correlation: Any = None
    external: Any = msgspec.field(name="External id", default=None)
    old_external: Any = msgspec.field(name="external id", default=None)
    sequence: Any = msgspec.field(name="Sequence number", default=None)
    forward_thread: Any = msgspec.field(name="Fwd thread id", default=None)


class Ids:
    """For each event, the numbers that link it to others; MISSING where it has none."""

    def __init__(self, trace: Trace) -> None:
        self.kernels, self.launches = trace.where(is_device_work), trace.where(is_runtime)
        self.ops = trace.where(is_host_work)
        names = _Ids.__struct_fields__ if len(self.kernels) else ("sequence", "forward_thread")
        columns = {name: np.full(len(trace.kind), MISSING) for name in _Ids.__struct_fields__}
        linked = np.sort(np.concatenate((self.kernels, self.launches, self.ops)))
        for events, values in parsed(trace.args, linked, _Ids):
            for name in names:
                columns[name][events] = integers(list(map(attrgetter(name), values)))
        self.correlation, self.sequence = columns["correlation"], columns["sequence"]
        self.external = np.maximum(columns["external"], columns["old_external"])
        recorded = np.flatnonzero(self.sequence >= 0)
        is_backward = columns["forward_thread"][recorded] > 0
        self.forward_ops, self.backward_ops = recorded[~is_backward], recorded[is_backward]


def causes(trace: Trace, timeline: Timeline, ids: Ids) -> Ints | None:
    if not len(ids.kernels):
        return None
    cause = no_links(len(timeline))
    cause[ids.kernels] = _latest(trace, ids.correlation, ids.launches, ids.kernels)
    # The op around a launch is surest. But a launch can be missing, or listed under another thread's id.
    apart = ids.launches[~np.isin(timeline.track[ids.launches], timeline.track[ids.ops])]
    unplaced = np.concatenate((apart, ids.kernels[cause[ids.kernels] < 0]))
    # Some versions write the correlation again in place of the op's id.
    if (ids.external[unplaced] != ids.correlation[unplaced]).any():
        unplaced = unplaced[ids.external[unplaced] > 0]
        cause[unplaced] = _latest(trace, ids.external, ids.ops, unplaced)
    return cause


def forward_ops(trace: Trace, ids: Ids) -> dict[int, int]:
    """By sequence number, unless a flow says otherwise: each thread counts its own sequence."""
    forward = _latest(trace, ids.sequence, ids.forward_ops, ids.backward_ops)
    earlier = (forward >= 0) & (trace.start_ps[forward] < trace.start_ps[ids.backward_ops])
    by_sequence = dict(zip(ids.backward_ops[earlier].tolist(), forward[earlier].tolist(), strict=True))
    return by_sequence | _by_flow(trace, ids.ops)


def _latest(trace: Trace, key: Ints, candidates: Ints, events: Ints) -> Ints:
    candidates = candidates[key[candidates] != MISSING]
    found = match_in_time(key[candidates], trace.start_ps[candidates], key[events], trace.start_ps[events])
    return follow(candidates, found)


def _by_flow(trace: Trace, ops: Ints) -> dict[int, int]:
    flows = trace.flows
    wanted = [kind.cat in ("fwdbwd", "forward_backward") for kind in trace.kinds]
    own = np.flatnonzero(np.array(wanted)[flows.kind])
    if not len(own) or not len(ops):
        return {}
    threads: Codes[tuple[str, str]] = Codes()
    thread = np.array([threads((kind.pid, kind.tid)) for kind in trace.kinds])
    moment = group(
        thread[np.concatenate((trace.kind[ops], flows.kind[own]))],
        np.concatenate((trace.start_ps[ops], flows.time_ps[own])),
    )[0]
    op = follow(ops, match(moment[: len(ops)], moment[len(ops) :]))
    starts = np.array([kind.ph == "s" for kind in trace.kinds])[flows.kind[own]]
    backward, forward = op[~starts], follow(op[starts], match(flows.id[own[starts]], flows.id[own[~starts]]))
    linked = (backward >= 0) & (forward >= 0) & (trace.start_ps[forward] < trace.start_ps[backward])
    return dict(zip(backward[linked].tolist(), forward[linked].tolist(), strict=True))
