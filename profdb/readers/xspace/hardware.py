"""The devices and settings that an XSpace's planes state."""

from bisect import bisect_right

from profdb.model.profile import CPU, settings
from profdb.model.tables import Row
from profdb.readers.xspace.planes import Plane, as_number

# Dense 16-bit flops per cycle and core, from each compute capability on.
_FLOPS_PER_CYCLE = {
    "nvidia": {(2, 0): 64, (3, 0): 384, (5, 0): 256, (7, 0): 1024, (8, 0): 2048, (8, 6): 1024, (9, 0): 4096,
               (10, 0): 8192},
    "amd": {(9, 4): 2048},
}  # fmt: skip


def device_rows(planes: list[Plane]) -> list[Row]:
    rows = [
        _device(plane, plane.device)
        for plane in planes
        if plane.device and not plane.device.startswith("CUSTOM")
    ]
    return rows or [{"device": CPU, "device_type": CPU}]


def setting_rows(planes: list[Plane]) -> list[Row]:
    rows = []
    for plane in planes:
        stated = {name: value for name, value in plane.stats.items() if not isinstance(value, bytes)}
        rows += settings(stated, device=plane.device)
    return rows


def _device(plane: Plane, device: str) -> Row:
    def number(name: str, unit: float = 1) -> float | None:
        return (as_number(plane.stats.get(name)) or 0) * unit or None

    kind = str(plane.stats.get("device_type_string") or plane.stats.get("gpu_device_name") or "")
    peak_flops = number("peak_teraflops_per_second", 1e12)
    if major := number("compute_cap_major"):
        # Profiles that name no vendor are older than support for any other.
        vendor = str(plane.stats.get("device_vendor") or "Nvidia")
        capability = int(major), int(number("compute_cap_minor") or 0)
        kind = kind or f"{vendor} GPU {capability[0]}.{capability[1]}"
        cycles_per_s = (number("core_count") or 0) * (number("clock_rate", 1000) or 0)
        peak_flops = peak_flops or cycles_per_s * _flops_per_cycle(vendor, capability) or None
    memory_bytes = number("memory_size")
    return {
        "device": device,
        "device_type": kind or device.partition(":")[0],
        "peak_flops_per_s": peak_flops and float(peak_flops),
        "peak_bytes_per_s": number("peak_hbm_bw_gigabytes_per_second", 1e9)
        or number("memory_bandwidth", 1.0),
        "memory_bytes": int(memory_bytes) if memory_bytes and 0 < memory_bytes < 2**62 else None,
    }


def _flops_per_cycle(vendor: str, capability: tuple[int, int]) -> int:
    rates = _FLOPS_PER_CYCLE.get(vendor.lower(), {})
    known = bisect_right(list(rates), capability)
    return list(rates.values())[known - 1] if known else 0
