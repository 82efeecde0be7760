"""PyTorch's CUDA memory snapshots: pickles of plain data, loaded with every global forbidden."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from profdb.io.source import Source
from profdb.model.errors import ReadError
from profdb.model.profile import PS_PER_US, Profile, Richness, epoch_clock, settings
from profdb.model.purposes import GRAPH_POOLS
from profdb.model.tables import MISSING, Ints
from profdb.model.text import count
from profdb.model.timeline import Allocator, MemoryEvents, since_first
from profdb.model.units import size_text
from profdb.readers.memory_snapshot.allocator import BlockRules, configuration
from profdb.readers.memory_snapshot.contents import COMMON_POOL, Device, Snapshot
from profdb.readers.memory_snapshot.pools import Pools
from profdb.readers.memory_snapshot.replay import Replay
from profdb.readers.memory_snapshot.stacks import Origin
from profdb.readers.shared.out_of_memory import OutOfMemory
from profdb.readers.shared.reader import Reader

_OPENS_WITH_KEY = re.compile(rb"\x80[\x02-\x05].{0,24}(segments|device_traces|allocator_settings)", re.DOTALL)


def _read(source: Source) -> Iterator[Profile]:
    content = source.read()
    try:
        profile = _profile(Snapshot(content), source)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
        raise ReadError(f"is no PyTorch memory snapshot, or is damaged ({repr(error)[:80]}).") from error
    if rank := re.search(r"rank[-_]?(\d{1,9})", source.path):
        profile.host = f"rank {int(rank[1])}"
    yield profile


def _profile(snapshot: Snapshot, source: Source) -> Profile:
    replays, devices, failures = {}, [], []
    for number, device in sorted(snapshot.devices.items()):
        name = f"GPU:{number}"
        rules = BlockRules.of(snapshot.settings, device.is_expandable)
        replay = Replay(device, rules)
        if device.pools:
            _name_pools(name, device, replay, source)
        if failure := _last_failure(name, device, replay, rules):
            failures.append(failure.report(source))
        if replay.changes:
            _report_gaps(name, device, replay, source)
            replays[name] = replay
        if replay.changes or failure:
            devices.append({"device": name})
    if not devices:
        raise ReadError("is a memory snapshot with no allocations.", "empty")
    # A state without its history says less than the memory events of a trace beside it.
    has_history = any(replay.has_history for replay in replays.values())
    profile = Profile(Richness.DETAIL if has_history else Richness.SUMMARY, "pytorch")
    profile.repeats_history = has_history
    if replays:
        profile.memory, profile.clock = _memory_events(replays)
    profile.add("devices", devices)
    profile.add("memory_failures", failures)
    profile.describe(settings({"allocator_settings": configuration(snapshot.settings)}))
    return profile


def _last_failure(name: str, device: Device, replay: Replay, rules: BlockRules) -> OutOfMemory | None:
    if not (failures := [entry for entry in device.history if entry.action == "oom"]):
        return None
    last, (in_use_bytes, free_blocks) = failures[-1], replay.at_last_failure()
    # A request is served from its own pool only.
    pools = Pools(device)
    usable = [size for address, size in free_blocks.items() if pools.at(address) in (COMMON_POOL, last.pool)]
    return OutOfMemory(
        name,
        times=len(failures),
        place=last.origin.source_line,
        requested_bytes=last.size_bytes,
        in_use_bytes=in_use_bytes,
        cached_bytes=sum(free_blocks.values()),
        free_blocks=usable,
        graph_pool_bytes=sum(free_blocks.values()) - sum(usable),
        is_expandable=rules.is_expandable,
        device_free_bytes=last.device_free_bytes,
    )


def _name_pools(name: str, device: Device, replay: Replay, source: Source) -> None:
    pools = Pools(device)
    in_use_bytes = sum(
        block.size_bytes for block in device.blocks.values() if pools.at(block.address) != COMMON_POOL
    )
    source.report(
        "info",
        "graph_pools",
        f"has {size_text(pools.reserved_bytes)} on {name} in the private pools of CUDA graphs, of which "
        f"{size_text(in_use_bytes)} is in use. Replays need the rest, so nothing else can use it.",
    )
    for at, change in enumerate(replay.changes):
        # Weights, gradients and an optimizer's state are that wherever they lie.
        is_plain = change.origin.purpose is None and change.origin.phase in (None, "forward")
        if is_plain and not change.is_free and pools.at(change.block.address) != COMMON_POOL:
            replay.changes[at] = change._replace(origin=change.origin._replace(purpose=GRAPH_POOLS))


def _report_gaps(name: str, device: Device, replay: Replay, source: Source) -> None:
    if not replay.has_history:
        held = size_text(sum(block.size_bytes for block in device.blocks.values()))
        source.report(
            "warning",
            "no_history",
            f"has no history of allocations on {name}, so the peak is unknown. At the dump, {held} was in use. "
            "Call torch.cuda.memory._record_memory_history() before the work, and dump before turning it off.",
        )
    for missing, noun, guess in (
        (replay.missing_frees, "free", "held until its memory is used again, so the peak can be too high"),
        (replay.missing_allocations, "allocation", "made at the last moment, so the peak can be too low"),
    ):
        if missing:
            source.report(
                "warning",
                "incomplete_history",
                f"lacks {count(missing, noun)} on {name}. Each such block counts as {guess}. "
                "Record without skip_actions, and up to the dump.",
            )


def _memory_events(replays: dict[str, Replay]) -> tuple[MemoryEvents, tuple[int, int] | None]:
    def columns(code: int, replay: Replay) -> list[Ints]:
        rows = [
            (each.address, each.size_bytes, each.requested_bytes, *rest) for each, *rest, _ in replay.changes
        ]
        address, allocated, requested, is_free, time_us, reserved = np.array(rows, np.int64).T
        in_use = np.cumsum(np.where(is_free, -allocated, allocated))
        # Less than is in use can seem reserved only if the segments' entries were skipped.
        reserved = np.where(reserved >= in_use, reserved, MISSING)
        if not replay.has_history:
            in_use[:] = MISSING
        return [np.full(len(rows), code), time_us, address, is_free, allocated, requested, in_use, reserved]

    by_device = [columns(code, replay) for code, replay in enumerate(replays.values())]
    allocator, times, address, is_free, allocated, requested, in_use, reserved = map(
        np.concatenate, zip(*by_device, strict=True)
    )
    clock = None
    if (timed := times != MISSING).any():
        clock = epoch_clock(int(times[timed].min()) * 1000, int(times[timed].max()) * 1000)
        times[timed] = since_first(times[timed], times[timed], PS_PER_US)[0]
    allocators = [Allocator(name, "cuda") for name in replays]
    memory = MemoryEvents(
        allocators, allocator, times, address, is_free, allocated, requested, in_use, reserved
    )
    origins = [change.origin for replay in replays.values() for change in replay.changes]
    memory.details = {
        name: pa.array([origin[at] for origin in origins], pa.string())
        for at, name in enumerate(Origin._fields)
    }
    memory.is_older, first = np.zeros(len(origins), np.bool_), 0
    for code, replay in enumerate(replays.values()):
        memory.is_older[first : first + replay.older_blocks] = True
        if replay.failed_after:
            memory.failed_after[code] = first + replay.failed_after
        first += len(replay.changes)
    return memory, clock


READERS = [
    Reader(
        "memory-snapshot",
        "PyTorch's CUDA memory snapshots.",
        _read,
        lambda source: _OPENS_WITH_KEY.match(source.head),
        file_names=r"(mem\w*snap|snapshot)[^/]*\.(pickle|pkl)$",
    )
]
