"""The `[memory]` and `[OutOfMemory]` events that `profile_memory=True` records."""

import itertools
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from profdb.io.paging import paged
from profdb.io.source import Source
from profdb.model.arrays import group, members
from profdb.model.profile import CPU, Profile
from profdb.model.tables import MISSING
from profdb.model.timeline import Allocator, MemoryEvents
from profdb.readers.chrome.trace import Trace
from profdb.readers.shared.out_of_memory import OutOfMemory

_DEVICE_TYPES = {1: "cuda", 6: "hip", 12: "xpu", 13: "mps"}
# Each takes a search of the whole trace.
_MOST_FAILED_DEVICES = 64


class _Change(msgspec.Struct, gc=False):
    size: Any = msgspec.field(name="Bytes", default=None)
    device_type: Any = msgspec.field(name="Device Type", default=0)
    device: Any = msgspec.field(name="Device Id", default=0)
    address: Any = msgspec.field(name="Addr", default=None)
    in_use: Any = msgspec.field(name="Total Allocated", default=None)
    reserved: Any = msgspec.field(name="Total Reserved", default=None)


def add_memory(trace: Trace, source: Source, profile: Profile) -> None:
    failures = list(_failures(trace))
    profile.add("memory_failures", [failure.report(source) for failure, _, _ in failures])
    profile.memory = memory = _memory_events(trace)
    for _, allocator, time_ps in failures:
        if memory and allocator in memory.allocators:
            earlier = int(np.searchsorted(memory.time_ps, time_ps, side="right"))
            memory.failed_after[memory.allocators.index(allocator)] = earlier


def _memory_events(trace: Trace) -> MemoryEvents | None:
    events = trace.where(lambda kind: kind.name == "[memory]")
    if not len(events):
        return None
    columns = trace.numbers_of(events, _Change)
    sized = np.flatnonzero((columns[0] != MISSING) & (columns[0] != 0))
    if not len(sized):
        return None
    sized = sized[np.argsort(trace.start_ps[events[sized]], kind="stable")]
    events = events[sized]
    size, device_type, device, address, in_use, reserved = (paged(columns.pop(0)[sized]) for _ in range(6))
    allocator, first = group(device_type, device)
    allocators = [
        _allocator(*each) for each in zip(device_type[first].tolist(), device[first].tolist(), strict=True)
    ]
    # The trace has one size for each block, and the CPU's allocator reserves nothing.
    sizes, reserved = np.abs(size), np.where(reserved > 0, reserved, MISSING)
    time_ps, is_free = trace.start_ps[events], (size < 0).astype(np.int8)
    sizes, reserved, time_ps = map(paged, (sizes, reserved, time_ps))
    return MemoryEvents(
        allocators, allocator, time_ps, address, is_free, sizes, sizes, in_use, reserved, event=events
    )


def _failures(trace: Trace) -> Iterator[tuple[OutOfMemory, Allocator, int]]:
    """Each allocator's last, with its time."""
    events = trace.where(lambda kind: kind.name == "[OutOfMemory]")
    if not len(events):
        return
    size, device_type, device, _, in_use, reserved = trace.numbers(events, _Change)
    events = events[size[events] > 0]
    for _, its in itertools.islice(
        members(group(device_type[events], device[events])[0]), _MOST_FAILED_DEVICES
    ):
        last = int(events[its[trace.start_ps[events[its]].argmax()]])
        allocator = _allocator(int(device_type[last]), int(device[last]))
        failure = OutOfMemory(
            allocator.device,
            times=len(its),
            place=_calls_around(trace, last),
            requested_bytes=int(size[last]),
            in_use_bytes=int(in_use[last]) if in_use[last] >= 0 else None,
            cached_bytes=int(reserved[last] - in_use[last]) if reserved[last] > 0 <= in_use[last] else None,
        )
        yield failure, allocator, int(trace.start_ps[last])


def _calls_around(trace: Trace, event: int) -> str | None:
    """The innermost ops and annotations that hold the event, as in `decoder > aten::mm > aten::empty`."""
    own, time_ps = trace.kinds[trace.kind[event]], trace.start_ps[event]
    spans = trace.where(
        lambda kind: kind.is_span and (kind.pid, kind.tid) == (own.pid, own.tid) and kind.name != own.name
    )
    spans = spans[
        (trace.start_ps[spans] <= time_ps) & (time_ps <= trace.start_ps[spans] + trace.duration_ps[spans])
    ]
    innermost = spans[np.argsort(-trace.duration_ps[spans], kind="stable")][-4:]
    return " > ".join(trace.kinds[code].name[:80] for code in trace.kind[innermost].tolist()) or None


def _allocator(device_type: int, device: int) -> Allocator:
    if device_type <= 0:
        return Allocator(CPU, "cpu")
    return Allocator(f"GPU:{max(device, 0)}", _DEVICE_TYPES.get(device_type, f"device type {device_type}"))
