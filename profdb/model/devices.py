"""The rows of `devices`: which accelerators did work, and what hardware they are."""

import math
import re
from bisect import bisect_right
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from profdb.model.arrays import look_up, present
from profdb.model.peaks import listed_peak
from profdb.model.profile import CPU
from profdb.model.tables import Row
from profdb.model.timeline import Role, Timeline


class Hardware(NamedTuple):
    """What a profile states about a device."""

    name: str | None = None
    vendor: str | None = None
    capability: tuple[int, int] | None = None
    cores: int | None = None
    clock_hz: float | None = None
    memory_bytes: int | None = None
    peak_flops_per_s: float | None = None
    peak_bytes_per_s: float | None = None


# ROCm and older profilers name no model. By capability and cores: the models, each up to a size of memory.
_NO_MODEL = re.compile(r"(AMD Radeon Graphics|gfx\w+(:.*)?)?")
_MODELS: dict[tuple[tuple[int, int], int], dict[float, str | None]] = {
    ((9, 0), 78): {math.inf: "NVIDIA H20"},
    ((9, 0), 114): {math.inf: "NVIDIA H100 PCIe"},
    ((9, 0), 132): {90e9: "NVIDIA H100", 120e9: None, math.inf: "NVIDIA H200"},
    ((9, 0), 104): {math.inf: "AMD Instinct MI210/MI250"},
    ((9, 0), 110): {math.inf: "AMD Instinct MI250X"},
    ((9, 0), 120): {math.inf: "AMD Instinct MI100"},
    ((9, 4), 228): {math.inf: "AMD Instinct MI300A"},
    ((9, 4), 304): {230e9: "AMD Instinct MI300X", math.inf: "AMD Instinct MI325X"},
}
# Dense 16-bit flops per cycle and core, from each compute capability on. Zero is unknown.
_FLOPS_PER_CYCLE = {
    "nvidia": {(2, 0): 64, (3, 0): 384, (5, 0): 256, (7, 0): 1024, (8, 0): 2048, (8, 6): 1024, (9, 0): 4096,
               (10, 0): 8192, (11, 0): 0, (12, 0): 1024, (13, 0): 0},
    "amd": {(9, 4): 2048, (9, 5): 4096, (9, 6): 0},
}  # fmt: skip


def device_rows(timeline: Timeline, described: Mapping[str, Hardware] | None = None) -> list[Row]:
    """The accelerators that did work, else the CPU. An idle one says nothing about the run."""
    rows = [_row(name, (described or {}).get(name, Hardware())) for name in _working_devices(timeline)]
    return rows or [{"device": CPU, "device_type": CPU}]


def peaks_of(device: Row) -> tuple[float | None, float | None]:
    """Flops and bytes per second, chosen as the view `devices` does in a store without a `peaks.csv`."""
    peak = listed_peak(device_type := device.get("device_type") or "")

    def chosen(listed: float | None, unit: float, stated: float | None) -> float | None:
        return stated if not listed or (stated and device_type.startswith("TPU")) else listed * unit

    return (
        chosen(peak.teraflops_per_s if peak else None, 1e12, device.get("peak_flops_per_s")),
        chosen(peak.gigabytes_per_s if peak else None, 1e9, device.get("peak_bytes_per_s")),
    )


def _working_devices(timeline: Timeline) -> list[str]:
    if not any(track.side == "device" for track in timeline.tracks):
        return []
    works = look_up(np.array([label.role != Role.OTHER for label in timeline.labels]), timeline.label)
    works[list(timeline.markers)] = True
    tracks = (timeline.tracks[code] for code in present(timeline.track[works], len(timeline.tracks)))
    return list(dict.fromkeys(track.device for track in tracks if track.side == "device"))


def _row(device: str, hardware: Hardware) -> Row:
    return {
        "device": device,
        "device_type": _device_type(hardware) or device.partition(":")[0],
        "peak_flops_per_s": hardware.peak_flops_per_s or _flops_from_clock(hardware),
        "peak_bytes_per_s": hardware.peak_bytes_per_s,
        "memory_bytes": hardware.memory_bytes,
    }


def _device_type(hardware: Hardware) -> str | None:
    name, capability, cores = hardware.name, hardware.capability, hardware.cores
    if capability and cores and _NO_MODEL.fullmatch(name or ""):
        by_memory = _MODELS.get((capability, cores), {}).items()
        name = (
            next((model for most, model in by_memory if (hardware.memory_bytes or 0) <= most), None) or name
        )
    if name and cores and (peak := listed_peak(name)) and peak.cores and cores < 0.6 * peak.cores:
        return f"{name} ({cores} of {peak.cores} cores)"
    if not name and capability and hardware.vendor:
        return f"{hardware.vendor} GPU {capability[0]}.{capability[1]}"
    return name


def _flops_from_clock(hardware: Hardware) -> float | None:
    """For a chip that the table of peaks does not list. The clock is the highest, so this can be too high."""
    rates = _FLOPS_PER_CYCLE.get((hardware.vendor or "").lower(), {})
    if not (hardware.capability and hardware.cores and hardware.clock_hz):
        return None
    known = bisect_right(list(rates), hardware.capability)
    per_cycle = list(rates.values())[known - 1] if known else 0
    # With 32-bit sums, a GeForce card's tensor cores run at half rate.
    halved = "GeForce" in (hardware.name or "") and hardware.capability >= (7, 5)
    return hardware.cores * hardware.clock_hz * per_cycle / (1 + halved) or None
