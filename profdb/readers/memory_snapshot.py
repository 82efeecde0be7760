"""PyTorch's CUDA memory snapshots: pickles of plain data, loaded with every global forbidden."""

import io
import pickle
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pyarrow as pa

from profdb.model.errors import ReadError
from profdb.model.profile import PS_PER_US, Profile, Richness, epoch_clock
from profdb.model.tables import MISSING, Ints
from profdb.model.timeline import Allocator, MemoryEvents, since_first
from profdb.readers.shared.reader import Reader
from profdb.readers.shared.source import Source

_LIBRARY = re.compile(r"(site|dist)-packages|torchinductor|[/\\]torch[/\\]|[/\\]lib[/\\]python\d|^<")
_OPENS_WITH_KEY = re.compile(rb"\x80[\x02-\x05].{0,24}(segments|device_traces|allocator_settings)", re.DOTALL)
_ROUNDED_TO_BYTES = 512


# The C unpickler sizes its memo by a number in the file, so one damaged byte could cost gigabytes.
class _PlainUnpickler(pickle._Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise ReadError(
            f"is a pickle that would run code (the global {module[:60]}.{name[:60]}), so it was not loaded. "
            "Write snapshots with torch.cuda.memory._dump_snapshot.",
            "unsafe",
        )


class _Change(NamedTuple):
    time_us: int
    address: int
    is_free: bool
    allocated_bytes: int
    requested_bytes: int
    # How the reserved memory changed since the last allocation or free.
    reserving_bytes: int
    source_line: str | None


class _History:
    def __init__(self, content_bytes: int) -> None:
        # A pickle can list one list many times over, but a real one spends bytes on every entry.
        self._entries_left = content_bytes
        self._lines: dict[int, str | None] = {}

    def entries(self, listed: list[Any]) -> list[Any]:
        self._entries_left -= len(listed)
        if self._entries_left < 0:
            raise ReadError("is damaged: it lists more entries than its size can hold.")
        return listed

    def source_line(self, entry: dict[str, Any]) -> str | None:
        """The innermost line of the user's own code, else the innermost line of Python."""
        frames = entry.get("frames") or ()
        if id(frames) not in self._lines:
            python = [frame for frame in self.entries(list(frames)) if frame["filename"].endswith(".py")]
            frame = next((each for each in python if not _LIBRARY.search(each["filename"])), None)
            frame = frame or next(iter(python), None)
            self._lines[id(frames)] = frame and f"{frame['filename']}:{int(frame['line'])}"
        return self._lines[id(frames)]

    def changes(self, trace: list[Any], blocks: dict[int, Any]) -> list[_Change]:
        """Blocks that the trace never shows being made come first: they are older than it."""
        changes, reserving, made = [], 0, set()
        earlier: dict[int, Any] = {}
        for entry in self.entries(trace):
            action, size = entry["action"], int(entry.get("size", 0))
            if action.startswith("segment_"):
                reserving += size if action.endswith(("_alloc", "_map")) else -size
            elif action in ("alloc", "free_completed", "free"):
                address, is_free = entry["addr"], action != "alloc"
                if is_free and address not in made:
                    earlier[address] = {"requested_size": size}
                made.add(address)
                line = None if is_free else self.source_line(entry)
                time_us = entry.get("time_us", MISSING)
                changes.append(_Change(time_us, address, is_free, _rounded(size), size, reserving, line))
                reserving = 0
        earlier |= {address: block for address, block in blocks.items() if address not in made}
        older = [
            _Change(MISSING, address, False, _rounded(size), size, 0, self.source_line(block))
            for address, block in earlier.items()
            for size in [block.get("requested_size") or block.get("size", 0)]
        ]
        if changes:
            changes[-1] = changes[-1]._replace(reserving_bytes=changes[-1].reserving_bytes + reserving)
        return older + changes


def _read(source: Source) -> Iterator[Profile]:
    content = source.read()
    try:
        snapshot = _PlainUnpickler(io.BytesIO(content)).load()
    except ReadError:
        raise
    except Exception as error:
        raise ReadError("is cut short or damaged: it is no whole pickle. Copy it again.") from error
    try:
        profile = _profile(snapshot, _History(len(content)))
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
        raise ReadError(f"is no PyTorch memory snapshot, or is damaged ({repr(error)[:80]}).") from error
    if rank := re.search(r"rank[-_]?(\d{1,9})", source.path):
        profile.host = f"rank {int(rank[1])}"
    yield profile


def _profile(snapshot: Any, history: _History) -> Profile:
    segments = snapshot if isinstance(snapshot, list) else snapshot["segments"]
    traces = dict(enumerate(() if isinstance(snapshot, list) else snapshot.get("device_traces", ())))
    blocks: dict[int, dict[int, Any]] = {device: {} for device, trace in traces.items() if trace}
    reserved: dict[int, int] = {}
    for segment in history.entries(segments):
        device, address = int(segment.get("device", 0)), segment["address"]
        reserved[device] = reserved.get(device, 0) + segment["total_size"]
        live = blocks.setdefault(device, {})
        for block in history.entries(segment["blocks"]):
            if block["state"] != "inactive":
                live[block.get("address", address)] = block
            address += block["size"]
    changes = {device: history.changes(traces.get(device, []), live) for device, live in blocks.items()}
    changes = {device: its for device, its in changes.items() if its}
    if not changes:
        raise ReadError("is a memory snapshot with no allocations.", "empty")
    profile = Profile(Richness.DETAIL, "pytorch")
    profile.memory, profile.clock = _memory_events(changes, reserved)
    profile.add("devices", ({"device": f"GPU:{device}"} for device in changes))
    return profile


def _memory_events(
    changes: dict[int, list[_Change]], final_reserved: dict[int, int]
) -> tuple[MemoryEvents, tuple[int, int] | None]:
    def columns(code: int, device: int) -> list[Ints]:
        numbers = np.array([change[:-1] for change in changes[device]], np.int64).T
        time_us, address, is_free, allocated, requested, reserving = numbers
        in_use = np.cumsum(np.where(is_free, -allocated, allocated))
        reserved = final_reserved.get(device, 0) - reserving.sum() + np.cumsum(reserving)
        return [np.full(len(in_use), code), time_us, address, is_free, allocated, requested, in_use, reserved]

    by_device = [columns(code, device) for code, device in enumerate(changes)]
    allocator, times, address, is_free, allocated, requested, in_use, reserved = map(
        np.concatenate, zip(*by_device, strict=True)
    )
    clock = None
    if (timed := times != MISSING).any():
        clock = epoch_clock(int(times[timed].min()) * 1000, int(times[timed].max()) * 1000)
        times[timed] = since_first(times[timed], times[timed], PS_PER_US)[0]
    lines = pa.array([change.source_line for its in changes.values() for change in its], pa.string())
    allocators = [Allocator(f"GPU:{device}", "cuda") for device in changes]
    memory = MemoryEvents(
        allocators, allocator, times, address, is_free, allocated, requested, in_use, reserved
    )
    memory.details = {"source_line": lines}
    return memory, clock


def _rounded(size: int) -> int:
    return -(-size // _ROUNDED_TO_BYTES) * _ROUNDED_TO_BYTES


READERS = [
    Reader(
        "memory-snapshot",
        "PyTorch's CUDA memory snapshots.",
        _read,
        lambda source: _OPENS_WITH_KEY.match(source.head),
        file_names=r"(mem\w*snap|snapshot)[^/]*\.(pickle|pkl)$",
    )
]
