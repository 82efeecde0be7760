"""Utilization that cannot be true, or that rests on a small part of the time, is reported."""

from collections import Counter

import pyarrow as pa

from profdb.io.source import Source
from profdb.model.devices import peaks_of
from profdb.model.tables import Row, has_values, rows_where
from profdb.model.text import count
from profdb.model.units import percent_text

# Peaks are rounded, and chips boost past the clock that they are stated for.
_MOST_UTILIZATION = 1.02
# Other work is bound by memory, so its flops would change little.
_RICH_IN_FLOPS = ("matmul", "convolution", "attention")
_SUMMED = ("self_time_ps", "normalized_time_ps", "flops", "normalized_flops", "hbm_bytes", "bytes_accessed")


def check_against_peaks(tables: dict[str, pa.Table], source: Source) -> None:
    if "op_metrics" not in tables or "devices" not in tables:
        return
    table = rows_where(tables["op_metrics"], "side", "device")
    has_costs = any(has_values(table, name) for name in ("flops", "hbm_bytes", "bytes_accessed"))
    if not (has_costs and has_values(table, "self_time_ps")):
        return
    ops = _by_op(table)
    devices = {row["device"]: row for row in tables["devices"].to_pylist()}
    # Some formats add up all cores under one name.
    peaks = {
        name: peaks_of(devices.get(name, next(iter(devices.values()))))
        for name in {op["device"] for op in ops}
    }
    _report_flops_above_peak(ops, {name: flops for name, (flops, _) in peaks.items() if flops}, source)
    _report_traffic_above_peak(ops, {name: rate for name, (_, rate) in peaks.items() if rate}, source)
    if has_values(table, "flops"):
        _report_missing_flops(ops, source)


def _by_op(table: pa.Table) -> list[Row]:
    """An op's flops go to one of its kernels, so only the op as a whole has a rate."""
    keys = [name for name in ("device", "program", "op", "category") if name in table.column_names]
    summed = [name for name in _SUMMED if name in table.column_names]
    totals: dict[tuple[str, ...], Row] = {}
    for row in table.select(keys + summed).to_pylist():
        if (total := totals.setdefault(tuple(row[name] for name in keys), row)) is not row:
            total |= {name: (total[name] or 0) + row[name] for name in summed if row[name] is not None}
    return [row for row in totals.values() if row["self_time_ps"]]


def _report_flops_above_peak(ops: list[Row], peaks: dict[str, float], source: Source) -> None:
    too_fast: dict[str, float] = {}
    for op in ops:
        if op.get("flops") and op["device"] in peaks:
            seconds = (op.get("normalized_time_ps") or op["self_time_ps"]) / 1e12
            utilization = (op.get("normalized_flops") or op["flops"]) / seconds / peaks[op["device"]]
            if utilization > too_fast.get(op["op"], _MOST_UTILIZATION):
                too_fast[op["op"]] = utilization
    if too_fast:
        name = max(too_fast, key=too_fast.__getitem__)
        message = (
            f"has {count(len(too_fast), 'op')} above the device's peak flops ({name[:80]} is at "
            f"{percent_text(too_fast[name])}), so its flops may count masked or skipped work. A device's "
            "utilization is unknown where it would be over the peak. "
            "If the peak is wrong, set it in the store's peaks.csv."
        )
        source.report("warning", "above_peak", message)


def _report_traffic_above_peak(ops: list[Row], peaks: dict[str, float], source: Source) -> None:
    """Caches let a single op exceed the bandwidth of main memory, so only the device's total counts."""
    time_ps: Counter[str] = Counter()
    moved: Counter[str] = Counter()
    for op in ops:
        time_ps[op["device"]] += op["self_time_ps"]
        moved[op["device"]] += op.get("hbm_bytes", op.get("bytes_accessed")) or 0
    highest = max((moved[name] * 1e12 / time_ps[name] / peak for name, peak in peaks.items()), default=0)
    if highest > _MOST_UTILIZATION:
        message = (
            f"has a device at {percent_text(highest)} of its peak bandwidth, so its bytes or its peak are wrong. "
            "The store's peaks.csv sets the peak."
        )
        source.report("warning", "above_peak", message)


def _report_missing_flops(ops: list[Row], source: Source) -> None:
    lacking = [op for op in ops if op["flops"] is None and op.get("category") in _RICH_IN_FLOPS]
    lacking_ps = sum(op["self_time_ps"] for op in lacking)
    if lacking_ps > sum(op["self_time_ps"] for op in ops if op["flops"]):
        name = max(lacking, key=lambda op: op["self_time_ps"])["op"]
        message = (
            f"has no flops for most of its time in products, convolutions and attention (the longest is "
            f"{name[:80]}), so utilization covers only the rest, and the model's is unknown."
        )
        source.report("info", "partial_flops", message)
