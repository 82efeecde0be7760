"""Dumps of one process's memory each hold its history so far. What they have in common counts once."""

from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profdb.ingest.combine.rewriting import rewritten, whole_table
from profdb.ingest.read.parts import Part
from profdb.model.problems import Problem
from profdb.model.profile import PS_PER_NS
from profdb.model.tables import MISSING, Ints, with_columns


def may_repeat_history(parts: list[Part]) -> bool:
    return any(len(dumps) > 1 for dumps in _by_host(parts))


def without_repeated_history(parts: list[Part], staging: Path) -> tuple[list[Part], list[Problem]]:
    """The later dump keeps it."""

    @cache
    def history(part: Part) -> Ints:
        return _history(part, whole_table(part, "allocations", staging))

    changed: dict[Part, Part | None] = {}
    problems = []
    for dumps in _by_host(parts):
        if len(dumps) < 2:
            continue
        dumps.sort(key=lambda part: (part.clock[1] if part.clock else 0, len(history(part))))
        for at, part in enumerate(dumps):
            later = next((each for each in dumps[at + 1 :] if _goes_on(history(part), history(each))), None)
            if later is None:
                continue
            shared_ps = (later.clock[0] - part.clock[0]) * PS_PER_NS if part.clock and later.clock else 0
            changed[part] = _until(part, shared_ps, staging) if shared_ps > 0 else None
            message = f"has allocations that the later dump {later.file.path} repeats. They count once."
            problems.append(Problem(part.file.path, "info", "duplicate", message))
    return [kept for part in parts if (kept := changed.get(part, part))], problems


def _by_host(parts: list[Part]) -> list[list[Part]]:
    dumps = defaultdict(list)
    for part in parts:
        if part.repeats_history:
            dumps[part.host].append(part)
    return list(dumps.values())


def _history(part: Part, allocations: pa.Table) -> Ints:
    """Each allocation's date and size, in order. Old dumps have no dates."""
    time_ps, size = (
        allocations[name].fill_null(MISSING).to_numpy() for name in ("time_ps", "requested_bytes")
    )
    if part.clock is None:
        return np.column_stack((np.zeros_like(size), size))
    dated = np.flatnonzero(time_ps != MISSING)
    dated = dated[np.argsort(time_ps[dated], kind="stable")]
    return np.column_stack((part.clock[0] + time_ps[dated] // PS_PER_NS, size[dated]))


def _goes_on(earlier: Ints, later: Ints) -> bool:
    """Whether the later history starts with the earlier one's end. With `max_entries`, it has lost the start."""
    if not len(earlier) or not len(later):
        return False
    if not later[0, 0]:
        return len(earlier) < len(later) and np.array_equal(earlier, later[: len(earlier)])
    # The limit can fall between two allocations of one microsecond.
    first_ns = max(earlier[0, 0], later[0, 0])
    shared, repeated = (each[each[:, 0] > first_ns] for each in (earlier, later))
    if not len(shared):
        return np.array_equal(earlier[-1], later[0])
    return np.array_equal(shared, repeated[: len(shared)])


def _until(part: Part, end_ps: int, staging: Path) -> Part:
    """What happened before this time. A block that is held then stays only to explain a peak or a failure."""
    peaks = whole_table(part, "memory_peaks", staging)
    early_peaks = peaks.filter(pc.less(peaks["time_ps"].fill_null(0), end_ps))

    def early(name: str, table: pa.Table) -> pa.Table:
        is_early = pc.less(table["time_ps"].fill_null(0), end_ps)
        if name != "allocations":
            return table.filter(is_early)
        has_peak = pc.is_in(table["device"].cast(pa.string()), early_peaks["device"].cast(pa.string()))
        at_peak = pc.and_(table["held_at_peak"], has_peak).fill_null(False)
        explains = pc.or_(at_peak, table["held_at_failure"].fill_null(False))
        is_freed = pc.less(table["freed_ps"], end_ps).fill_null(False)
        return with_columns(table, {"held_at_peak": at_peak}).filter(pc.or_(is_freed, explains))

    return rewritten(part, ("allocations", "memory_usage", "memory_peaks"), early, staging)
