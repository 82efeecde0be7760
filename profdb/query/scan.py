"""The SQL that scans a stored table's files."""

import glob
import os
from collections.abc import Mapping

from profdb.model.schema import COLUMNS, TABLES
from profdb.store.layout import SHORTENED, partition_name
from profdb.store.manifest import RunRecord
from profdb.store.store import Store


def scan_sql(store: Store, table: str, records: Mapping[str, RunRecord]) -> str:
    """A query for the rows that these runs have in a stored table."""
    types = {name: COLUMNS[name].type for name in TABLES[table].columns}
    root, paths = store.fetch(table, records)
    folder = glob.escape(os.fspath(root))
    files = [f"{folder}/{path}" for path in paths]
    if not files:
        nulls = ", ".join(f'null::{kind} as "{name}"' for name, kind in types.items())
        return f"select null::varchar as run, {nulls} where false"
    # Hive partitioning would also take a column from any parent folder named like `step=7`.
    # A filter on this expression skips files just as well.
    partition = "string_split(filename, '/')[-2]"
    run_sql = f"url_decode({partition}[5:])"
    if any(SHORTENED in path for path in paths):
        shortened = [(name, run) for run in records if SHORTENED in (name := partition_name(run))]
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
