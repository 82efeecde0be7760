"""The `[memory]` events that `profile_memory=True` records."""

from typing import Any

import msgspec
import numpy as np

from profdb.model.arrays import group
from profdb.model.profile import CPU
from profdb.model.tables import MISSING
from profdb.model.timeline import Allocator, MemoryEvents
from profdb.readers.chrome.trace import Trace

_DEVICE_TYPES = {1: "cuda", 6: "hip", 12: "xpu", 13: "mps"}


class _Change(msgspec.Struct, gc=False):
    size: Any = msgspec.field(name="Bytes", default=None)
    device_type: Any = msgspec.field(name="Device Type", default=0)
    device: Any = msgspec.field(name="Device Id", default=0)
    address: Any = msgspec.field(name="Addr", default=None)
    in_use: Any = msgspec.field(name="Total Allocated", default=None)
    reserved: Any = msgspec.field(name="Total Reserved", default=None)


def memory_events(trace: Trace) -> MemoryEvents | None:
    events = trace.where(lambda kind: kind.name == "[memory]")
    if not len(events):
        return None
    columns = trace.numbers(events, _Change)
    events = events[(columns[0][events] != MISSING) & (columns[0][events] != 0)]
    if not len(events):
        return None
    events = events[np.argsort(trace.start_ps[events], kind="stable")]
    size, device_type, device, address, in_use, reserved = (column[events] for column in columns)
    allocator, first = group(device_type, device)
    allocators = [
        _allocator(*each) for each in zip(device_type[first].tolist(), device[first].tolist(), strict=True)
    ]
    # The trace has one size for each block, and the CPU's allocator reserves nothing.
    sizes, reserved = np.abs(size), np.where(reserved > 0, reserved, MISSING)
    time_ps, is_free = trace.start_ps[events], (size < 0).astype(np.int8)
    return MemoryEvents(
        allocators, allocator, time_ps, address, is_free, sizes, sizes, in_use, reserved, event=events
    )


def _allocator(device_type: int, device: int) -> Allocator:
    if device_type <= 0:
        return Allocator(CPU, "cpu")
    return Allocator(f"GPU:{max(device, 0)}", _DEVICE_TYPES.get(device_type, f"device type {device_type}"))
