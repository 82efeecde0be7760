"""Reading and changing a part's rows, whether they are in memory or already in staging."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from profdb.ingest.read.parts import Part
from profdb.ingest.read.staging import keep
from profdb.model.tables import conform
from profdb.store import parquet


def whole_table(part: Part, name: str, staging: Path) -> pa.Table:
    staged = (
        conform(name, parquet.read(staging / each.name), {}) for each in part.staged if each.table == name
    )
    return pa.concat_tables([part.tables.get(name, conform(name, pa.table({}), {})), *staged])


def rewritten(
    part: Part, names: Collection[str], change: Callable[[str, pa.Table], pa.Table], staging: Path
) -> Part:
    """`change` gets each batch of the named tables."""
    old = [each for each in part.staged if each.table in names]
    batches = (
        (each.table, conform(each.table, batch, {}))
        for each in old
        for batch in parquet.batches(staging / each.name)
    )
    small, staged = keep(((name, change(name, batch)) for name, batch in batches), staging, is_split=False)
    tables = {name: change(name, table) if name in names else table for name, table in part.tables.items()}
    for name, table in small.items():
        tables[name] = pa.concat_tables([tables[name], table]) if name in tables else table
    return replace(
        part,
        tables={name: table for name, table in tables.items() if len(table)},
        staged=[each for each in part.staged if each.table not in names] + staged,
    )
