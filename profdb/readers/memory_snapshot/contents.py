"""What a snapshot's pickle says about each device: its state at the dump, and the history before that."""

import io
import pickle
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from profdb.model.errors import ReadError
from profdb.model.tables import MISSING
from profdb.readers.memory_snapshot.stacks import Origin, origin_of

_IN_AUTOGRAD = Origin(phase="backward")
_MOST_DEVICES = 1024
Pool = tuple[int, ...]
COMMON_POOL: Pool = (0, 0)


@dataclass(slots=True)
class Block:
    address: int
    size_bytes: int
    requested_bytes: int
    origin: Origin
    # Its tensor is gone, and it waits for another stream's work.
    awaits_free: bool = False


class Entry(NamedTuple):
    action: str
    address: int
    size_bytes: int
    time_us: int
    origin: Origin
    device_free_bytes: int | None
    pool: Pool


@dataclass
class Device:
    # Each segment's size, and each block in use, by address.
    segments: dict[int, int] = field(default_factory=dict)
    blocks: dict[int, Block] = field(default_factory=dict)
    history: list[Entry] = field(default_factory=list)
    is_expandable: bool = False
    # The pool of each segment that a CUDA graph or a `MemPool` keeps to itself, by address.
    pools: dict[int, Pool] = field(default_factory=dict)


# The C unpickler sizes its memo by a number in the file, so one damaged byte could cost gigabytes.
class _PlainUnpickler(pickle._Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise ReadError(
            f"is a pickle that would run code (the global {module[:60]}.{name[:60]}), so it was not loaded. "
            "Write snapshots with torch.cuda.memory._dump_snapshot.",
            "unsafe",
        )


class Snapshot:
    def __init__(self, content: bytes) -> None:
        # A pickle can list one list many times over, but a real one spends bytes on every entry.
        self._entries_left = len(content)
        self._origins: dict[int, Origin] = {}
        loaded = _unpickled(content)
        members: Any = {"segments": loaded} if isinstance(loaded, list) else loaded
        self.settings: dict[str, Any] = members.get("allocator_settings", {})
        self.devices: dict[int, Device] = defaultdict(Device)
        for segment in self._counted(members["segments"]):
            self._add_segment(self.devices[int(segment.get("device", 0))], segment)
        for number, history in enumerate(members.get("device_traces", ())):
            if history:
                self.devices[number].history = self._history(history)
        if len(self.devices) > _MOST_DEVICES:
            raise ReadError(f"is damaged: it lists more than {_MOST_DEVICES:,} devices.")

    def _add_segment(self, device: Device, segment: dict[str, Any]) -> None:
        address = _address(segment["address"])
        device.segments[address] = _size(segment["total_size"])
        device.is_expandable |= bool(segment.get("is_expandable"))
        if (pool := _pool(segment.get("segment_pool_id"))) != COMMON_POOL:
            device.pools[address] = pool
        for block in self._counted(segment["blocks"]):
            address, size = _address(block.get("address", address)), _size(block["size"])
            if block["state"] != "inactive":
                # Until PyTorch 2.1, the request and its frames were in a list of the block's own.
                request = block["history"][0] if block.get("history") else block
                requested = _size(block.get("requested_size") or request.get("real_size") or size)
                awaits_free = block["state"] != "active_allocated"
                device.blocks[address] = Block(address, size, requested, self._origin(request), awaits_free)
            address += size

    def _entry(self, entry: dict[str, Any]) -> Entry:
        action, device_free = entry["action"], entry.get("device_free")
        return Entry(
            action,
            _address(entry.get("addr", 0)),
            _size(entry.get("size", 0)),
            int(entry.get("time_us", MISSING)),
            self._origin(entry),
            device_free and _size(device_free),
            _pool(entry.get("pool_id")),
        )

    def _origin(self, entry: dict[str, Any]) -> Origin:
        frames = entry.get("frames") or ()
        if id(frames) not in self._origins:
            self._origins[id(frames)] = origin_of(self._counted(frames))
        return self._origins[id(frames)]

    def _history(self, entries: list[dict[str, Any]]) -> list[Entry]:
        history = [self._entry(entry) for entry in self._counted(entries)]
        if not any(entry.origin.source_line for entry in history):
            return history
        # Where stacks are recorded, an entry without one is from autograd's threads.
        return [entry if any(entry.origin) else entry._replace(origin=_IN_AUTOGRAD) for entry in history]

    def _counted(self, listed: Any) -> Any:
        self._entries_left -= len(listed)
        if self._entries_left < 0:
            raise ReadError("is damaged: it lists more entries than its size can hold.")
        return listed


def _unpickled(content: bytes) -> Any:
    try:
        return _PlainUnpickler(io.BytesIO(content)).load()
    except ReadError:
        raise
    except Exception as error:
        raise ReadError("is cut short or damaged: it is no whole pickle. Copy it again.") from error


def _address(value: Any) -> int:
    """Without the top bit, which is the same throughout a device's memory, so that it fits a column."""
    return int(value) % 2**63


def _pool(value: Any) -> Pool:
    return tuple(map(int, value[:2])) if value else COMMON_POOL


def _size(value: Any) -> int:
    if not 0 <= int(value) < 2**63:
        raise ValueError("an impossible size")
    return int(value)
