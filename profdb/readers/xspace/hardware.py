"""The hardware and settings that an XSpace's planes state."""

from profdb.model.devices import Hardware
from profdb.model.profile import settings
from profdb.model.tables import Row
from profdb.readers.xspace.planes import Plane, as_number


def setting_rows(planes: list[Plane]) -> list[Row]:
    rows = []
    for plane in planes:
        stated = {name: value for name, value in plane.stats.items() if not isinstance(value, bytes)}
        rows += settings(stated, device=plane.device)
    return rows


def hardware_of(plane: Plane) -> Hardware:
    def number(name: str, unit: float = 1.0) -> float | None:
        amount = (as_number(plane.stats.get(name)) or 0) * unit
        return amount if 0 < amount < 2**62 else None

    def whole(name: str) -> int:
        return int(number(name) or 0)

    major = whole("compute_cap_major")
    return Hardware(
        name=str(plane.stats.get("device_type_string") or plane.stats.get("gpu_device_name") or "") or None,
        # Profiles that name no vendor are older than support for any other.
        vendor=str(plane.stats.get("device_vendor") or "Nvidia"),
        capability=(major, whole("compute_cap_minor")) if major else None,
        cores=whole("core_count") or None,
        clock_hz=number("clock_rate", 1e3),
        memory_bytes=whole("memory_size") or None,
        peak_flops_per_s=number("peak_teraflops_per_second", 1e12),
        peak_bytes_per_s=number("peak_hbm_bw_gigabytes_per_second", 1e9) or number("memory_bandwidth"),
    )
