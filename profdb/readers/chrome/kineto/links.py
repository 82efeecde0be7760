"""Which launch a kernel comes from, and which forward op a backward op."""

from typing import Any

import msgspec
import numpy as np

from profdb.io.paging import paged, release_memory
from profdb.model.arrays import Codes, Cover, by_blocks, follow, group, match, match_in_time
from profdb.model.profile import PS_PER_US
from profdb.model.tables import MISSING, Ints, Mask
from profdb.model.timeline import ForwardOps, Timeline, no_links
from profdb.readers.chrome.kineto.labels import is_device_work, is_host_work, is_legacy_device_op, is_runtime
from profdb.readers.chrome.trace import Trace

# How far the clock of the GPU's runtime strays from PyTorch's.
_CLOCK_SLACK_PS = 5 * PS_PER_US


class _Launch(msgspec.Struct, gc=False):
    correlation: Any = None
    external: Any = msgspec.field(name="External id", default=None)
    old_external: Any = msgspec.field(name="external id", default=None)


class _Autograd(msgspec.Struct, gc=False):
    sequence: Any = msgspec.field(name="Sequence number", default=None)
    forward_thread: Any = msgspec.field(name="Fwd thread id", default=None)


def causes(trace: Trace, timeline: Timeline) -> Ints | None:
    kernels, launches, ops = map(trace.where, (is_device_work, is_runtime, is_host_work))
    device_ops = trace.where(is_device_work, is_legacy_device_op)
    if not len(device_ops):
        return None
    cause = no_links(len(timeline))
    correlation, *externals = trace.numbers(trace.where(is_device_work, is_runtime), _Launch)
    cause[kernels] = _latest(trace, correlation, launches, kernels)
    external = paged(np.maximum(*externals))
    del externals
    release_memory(len(cause))
    # The op around a launch is surest. But a launch can be missing, or listed under another thread's id.
    apart = launches[~np.isin(timeline.track[launches], timeline.track[ops])]
    unplaced = np.concatenate((apart, kernels[cause[kernels] < 0]))
    unplaced = unplaced[external[unplaced] > 0]
    # Some versions write the correlation again in place of the op's id.
    if (external[unplaced] != correlation[unplaced]).any():
        external[ops] = np.maximum(*trace.numbers(ops, _Launch)[1:])[ops]
        cause[unplaced] = _latest(trace, external, ops, unplaced)
    if (external[launches] != correlation[launches]).any():
        release_memory(len(cause))
        _link_protruding(trace, timeline, cause, launches[external[launches] > 0], external)
    # Legacy and Ascend traces have no correlation ids, but draw an arrow from each op.
    on_host = trace.where(is_host_work, is_runtime)
    launched, launchers = _by_flow(trace, ("cpu_to_cuda", "async_npu"), on_host, device_ops)
    cause[launched] = launchers
    return cause


def _link_protruding(trace: Trace, timeline: Timeline, cause: Ints, launches: Ints, external: Ints) -> None:
    """Ops and launches are timed by two clocks, so a launch can stick out of the op whose id it has."""
    if not len(launches):
        return
    start_ps, end_ps = trace.start_ps[launches], trace.start_ps[launches] + trace.duration_ps[launches]
    # Reading ids takes long, so only the ops with an edge in or beside a launch are asked for theirs.
    ops = _with_an_edge_beside(trace, trace.where(is_host_work), start_ps, end_ps)
    release_memory(len(cause))
    ids = np.maximum(*trace.numbers_of(ops, _Launch)[1:])
    op = follow(ops, match_in_time(ids, trace.start_ps[ops], external[launches], end_ps + _CLOCK_SLACK_PS))
    early_ps, late_ps = trace.start_ps[op] - start_ps, end_ps - trace.start_ps[op] - trace.duration_ps[op]
    outside_ps = np.maximum(early_ps, late_ps)
    protrudes = (outside_ps > 0) & (outside_ps <= end_ps - start_ps + _CLOCK_SLACK_PS)
    protrudes &= (op >= 0) & (timeline.track[op] == timeline.track[launches])
    cause[launches[protrudes]] = op[protrudes]


def _with_an_edge_beside(trace: Trace, ops: Ints, start_ps: Ints, end_ps: Ints) -> Ints:
    """The ops that end in or just before one of these launches, or start in or just after one."""
    before, after = Cover(start_ps - _CLOCK_SLACK_PS, end_ps), Cover(start_ps, end_ps + _CLOCK_SLACK_PS)

    def has_edge(own: Ints) -> Mask:
        op_start_ps, op_end_ps = trace.start_ps[own], trace.start_ps[own] + trace.duration_ps[own]
        return (before.within(op_end_ps, op_end_ps + 1) > 0) | (
            after.within(op_start_ps - 1, op_start_ps) > 0
        )

    return ops.compress(by_blocks(has_edge, ops))


def autograd(trace: Trace) -> tuple[Ints, ForwardOps]:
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
    by_sequence = backward_ops[earlier], forward[earlier]
    # Each thread counts its own sequence, so a flow is surer.
    ends = recorded if len(recorded) else ops
    backward, forward = _by_flow(trace, ("fwdbwd", "forward_backward"), ends, ends)
    earlier = trace.start_ps[forward] < trace.start_ps[backward]
    return forward_ops, ForwardOps.of(by_sequence, (backward[earlier], forward[earlier]))


def _latest(trace: Trace, key: Ints, candidates: Ints, events: Ints) -> Ints:
    candidates = candidates[key[candidates] != MISSING]
    found = match_in_time(key[candidates], trace.start_ps[candidates], key[events], trace.start_ps[events])
    return follow(candidates, found)


def _by_flow(trace: Trace, categories: tuple[str, ...], sources: Ints, targets: Ints) -> tuple[Ints, Ints]:
    """The targets that an arrow reaches, and the source of each. An arrow joins the starts of two events."""
    flows = trace.flows
    own = np.flatnonzero(np.array([kind.cat in categories for kind in trace.kinds])[flows.kind])
    if not (len(own) and len(sources) and len(targets)):
        return own[:0], own[:0]
    threads: Codes[tuple[str, str]] = Codes()
    thread = np.array([threads((kind.pid, kind.tid)) for kind in trace.kinds])

    def starting_at(events: Ints, ends: Ints) -> Ints:
        moment = group(
            thread[np.concatenate((trace.kind[events], flows.kind[ends]))],
            np.concatenate((trace.start_ps[events], flows.time_ps[ends])),
        )[0]
        return follow(events, match(moment[: len(events)], moment[len(events) :]))

    is_start = np.array([kind.ph == "s" for kind in trace.kinds])[flows.kind[own]]
    starts, ends = own[is_start], own[~is_start]
    source = follow(starting_at(sources, starts), match(flows.id[starts], flows.id[ends]))
    target = starting_at(targets, ends)
    linked = (source >= 0) & (target >= 0)
    return target[linked], source[linked]
