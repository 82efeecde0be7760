"""The SQL that scans a stored table's files."""

import glob
import os
from collections.abc import Mapping

from profdb.model.schema import COLUMNS, TABLES
from profdb.store.layout import SHORTENED, Layout, partition_name
from profdb.store.manifest import RunRecord


def scan_sql(layout: Layout, table: str, records: Mapping[str, RunRecord]) -> str:
    """A query for the rows that these runs have in a stored table."""
    types = {name: COLUMNS[name].type for name in TABLES[table].columns}
    folder = glob.escape(os.fspath(layout.root / table))
    partitions = {run: partition_name(run) for run, record in records.items() if table in record.files}
    files = [
        f"{folder}/{name}/{file}" for run, name in partitions.items() for file in records[run].files[table]
    ]
    if not files:
        nulls = ", ".join(f'null::{kind} as "{name}"' for name, kind in types.items())
        return f"select null::varchar as run, {nulls} where false"
    # Hive partitioning would also take a column from any parent folder named like `step=7`.
    # A filter on this expression skips files just as well.
    partition = "string_split(filename, '/')[-2]"
    run_sql = f"url_decode({partition}[5:])"
    if shortened := [(name, run) for run, name in partitions.items() if SHORTENED in name]:
        cases = " ".join(f"when {literal(name)} then {literal(run)}" for name, run in shortened)
        run_sql = f"case {partition} {cases} else {run_sql} end"
    # With a schema, files from before a column existed read it as NULL.
    schema = ", ".join(
        f"'{name}': {{name: '{name}', type: '{kind}', default_value: null}}" for name, kind in types.items()
    )
    columns = ", ".join(f'"{name}"' for name in types)
    return (
        f"select {run_sql} as run, {columns} from read_parquet([{', '.join(map(literal, files))}], "
        f"hive_partitioning = false, schema = map {{{schema}}})"
    )


def literal(text: str) -> str:
    """Views and COPY take no bound values, so their paths are quoted here."""
    return "'" + text.replace("'", "''") + "'"
