"""The records that all of rocprofv3's formats hold."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import msgspec

from profdb.io.source import Source
from profdb.model.devices import Hardware
from profdb.model.profile import Profile
from profdb.model.text import count
from profdb.model.timeline import NONE, Label, TrackKind
from profdb.readers.shared.gpu.names import RangeNames, call_label, copy_label, kernel_label
from profdb.readers.shared.gpu.profiles import Facts, profiles_of
from profdb.readers.shared.gpu.recording import Lane, Process, Recording, stream_lane

Record = tuple[int, int, Lane, Label, int]
ADVICE = "Profile with `rocprofv3 --kernel-trace`, or `--runtime-trace` for launches and ranges too."
GPU_AGENT = 2
# The columns that `dispatch_label` takes.
SIZES = [f"{what}_size_{axis}" for what in ("grid", "workgroup") for axis in "xyz"]
_DIRECTIONS = {
    "HOST_TO_DEVICE": "HtoD",
    "DEVICE_TO_HOST": "DtoH",
    "DEVICE_TO_DEVICE": "DtoD",
    "HOST_TO_HOST": "HtoH",
}


class Handle(msgspec.Struct, gc=False, frozen=True):
    handle: int = 0


class _Bank(msgspec.Struct, gc=False):
    size_in_bytes: int = 0


class Agent(msgspec.Struct):
    id: Handle = Handle()
    type: int = 0
    name: str = ""
    product_name: str = ""
    gfx_target_version: int = 0
    cu_count: int = 0
    max_engine_clk_fcompute: int = 0
    mem_banks: list[_Bank] = []

    @property
    def hardware(self) -> Hardware:
        memory_bytes = sum(bank.size_in_bytes for bank in self.mem_banks)
        version = self.gfx_target_version
        return Hardware(
            self.product_name or self.name or None,
            "AMD",
            (version // 10_000, version // 100 % 100) if version else None,
            self.cu_count if 0 < self.cu_count < 10**6 else None,
            self.max_engine_clk_fcompute * 1e6 if 0 < self.max_engine_clk_fcompute < 10**6 else None,
            memory_bytes if 0 < memory_bytes < 2**60 else None,
        )


@lru_cache(2**14)
def dispatch_label(name: str | None, *sizes: object) -> Label:
    """Takes the three sizes of the grid, which ROCm counts in threads, and then those of a workgroup."""
    threads, block = sizes[:3], sizes[3:]
    grid = [
        -(-total // each) if isinstance(total, int) and isinstance(each, int) and each else None
        for total, each in zip(threads, block, strict=True)
    ]
    return kernel_label(name or "(unnamed)", grid, block)


def queue_lane(process: Process, gpu: object, queue: object) -> Lane:
    # Without a barrier between them, the kernels of one queue run side by side.
    return stream_lane(process, gpu, f"queue {queue}", TrackKind.OVERLAPPING)


def copy_of(process: Process, gpu: object, operation: str) -> tuple[Lane, Label]:
    direction = _DIRECTIONS.get(operation.removeprefix("MEMORY_COPY_"), "Unknown")
    return stream_lane(process, gpu, "copies", TrackKind.OVERLAPPING), copy_label(f"Memcpy {direction}")


def host_label(
    ranges: RangeNames, thread: Lane, function: str, message: str | None, link: int
) -> tuple[Label, int]:
    """A ROCTx range has a message. Anything else is a call."""
    if message:
        return ranges.label(message, thread)
    return call_label(function), NONE if function.startswith("roctx") else link


def profiles(
    records: Iterable[Record], facts: Facts, ranges: RangeNames, source: Source
) -> Iterator[Profile]:
    recording, untimed = Recording(), 0

    def timed() -> Iterator[Record]:
        nonlocal untimed
        for record in records:
            if record[0] and record[1]:
                yield record
            else:
                untimed += 1

    recording.add_rows(timed())
    if untimed:
        source.report(
            "warning", "implausible_time", f"has {count(untimed, 'event')} without a time. They are left out."
        )
    facts.framework = ranges.framework
    return profiles_of(recording, facts, source)
