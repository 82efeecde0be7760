"""Two processes that were profiled at the same time under one name, as two servers that are each rank 0."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from profdb.ingest.combine.rewriting import rewritten
from profdb.ingest.read.parts import Part
from profdb.model.problems import Problem
from profdb.model.profile import is_date
from profdb.model.tables import with_columns


def with_own_hosts(parts: list[Part], staging: Path) -> tuple[list[Part], list[Problem]]:
    """A host that only serves the accelerators is no rival to theirs."""
    with_devices = [part for part in parts if "device_time" in part.table_names]
    numbers = namesakes(with_devices or parts)
    renamed, problems = {}, []
    for part, number in numbers.items():
        host = f"{part.host} ({number})" if part.host else f"process {number}"

        def on_host(_: str, table: pa.Table, host: str = host) -> pa.Table:
            return with_columns(table, {"host": host}) if "host" in table.column_names else table

        renamed[part] = replace(rewritten(part, part.table_names, on_host, staging), host=host)
        message = (
            f"was recorded at the same time as another profile of {part.host or 'no stated host'}. "
            f"So it is from another process, which counts as the host `{host}`."
        )
        problems.append(Problem(part.file.path, "info", "same_host", message))
    return [renamed.get(part, part) for part in parts], problems


def namesakes(parts: list[Part]) -> dict[Part, int]:
    """Those that need a name of their own, and the number of each. One process has one profiler at a time."""
    by_name = defaultdict(list)
    for part in parts:
        if part.work and part.clock and is_date(part.clock[0]) and not part.piece:
            by_name[part.host, part.richness].append((part.clock, part))
    numbers: dict[Part, int] = {}
    for (host, _), alike in by_name.items():
        # When each process's latest capture ends.
        ends_ns: list[int] = []
        own = {}
        for (start_ns, end_ns), part in sorted(alike, key=lambda each: (each[0][0], each[1].file.path)):
            free = next((at for at, its_end_ns in enumerate(ends_ns) if its_end_ns <= start_ns), len(ends_ns))
            ends_ns[free : free + 1] = [end_ns]
            own[part] = free + 1
        if len(ends_ns) > 1:
            numbers |= {part: number for part, number in own.items() if number > 1 or host is None}
    return numbers
