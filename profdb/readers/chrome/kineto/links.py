"""Which launch a kernel comes from, and which forward op a backward op."""

from typing import Any

import msgspec
import numpy as np

from profdb.model.arrays import Codes, follow, group, match, match_in_time
from profdb.model.tables import MISSING, Ints
from profdb.model.timeline import Timeline, no_links
from profdb.readers.chrome.kineto.labels import is_device_work, is_host_work, is_runtime
from profdb.readers.chrome.trace import Trace


class _Launch(msgspec.Struct, gc=False):
    correlation: Any = None
    external: Any = msgspec.field(name="External id", default=None)
    old_external: Any = msgspec.field(name="external id", default=None)


class _Autograd(msgspec.Struct, gc=False):
    sequence: Any = msgspec.field(name="Sequence number", default=None)
    forward_thread: Any = msgspec.field(name="Fwd thread id", default=None)


def causes(trace: Trace, timeline: Timeline) -> Ints | None:
    kernels, launches, ops = map(trace.where, (is_device_work, is_runtime, is_host_work))
    if not len(kernels):
        return None
    cause = no_links(len(timeline))
    correlation, *externals = trace.numbers(np.union1d(kernels, launches), _Launch)
    cause[kernels] = _latest(trace, correlation, launches, kernels)
    # The op around a launch is surest. But a launch can be missing, or listed under another thread's id.
    apart = launches[~np.isin(timeline.track[launches], timeline.track[ops])]
    unplaced, external = np.concatenate((apart, kernels[cause[kernels] < 0])), np.maximum(*externals)
    unplaced = unplaced[external[unplaced] > 0]
    # Some versions write the correlation again in place of the op's id.
    if (external[unplaced] != correlation[unplaced]).any():
        external[ops] = np.maximum(*trace.numbers(ops, _Launch)[1:])[ops]
        cause[unplaced] = _latest(trace, external, ops, unplaced)
    return cause


def autograd(trace: Trace) -> tuple[Ints, dict[int, int]]:
    """The forward ops that autograd recorded, and the forward op of each backward op."""
    ops = trace.where(is_host_work)
    sequence, forward_thread = trace.numbers(ops, _Autograd, having="Sequence number")
    recorded = np.flatnonzero(sequence >= 0)
    forward_ops, backward_ops = (
        recorded[forward_thread[recorded] <= 0],
        recorded[forward_thread[recorded] > 0],
    )
    forward = _latest(trace, sequence, forward_ops, backward_ops)
    earlier = (forward >= 0) & (trace.start_ps[forward] < trace.start_ps[backward_ops])
    by_sequence = dict(zip(backward_ops[earlier].tolist(), forward[earlier].tolist(), strict=True))
    # Each thread counts its own sequence, so a flow is surer.
    return forward_ops, by_sequence | _by_flow(trace, recorded if len(recorded) else ops)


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
