"""The SQL that scans a stored table's files."""

from collections.abc import Callable, Mapping

from profdb.model.schema import COLUMNS, TABLES
from profdb.store.layout import SHORTENED, data_keys, partition_name
from profdb.store.manifest import RunRecord

_SCHEMA_TYPE = "map(varchar, struct(name varchar, type varchar, default_value varchar))"


def scan_sql(table: str, records: Mapping[str, RunRecord], locate: Callable[[list[str]], str]) -> str:
    """A query for the rows that these runs have in a stored table. `locate` gives the folder of some keys."""
    types = {name: COLUMNS[name].type for name in TABLES[table].columns}
    paths = [
        key
        for run, record in records.items()
        if table in record.files
        for key in data_keys(run, {table: record.files[table]})
    ]
    folder = locate(paths)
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
    # With a schema, files from before a column existed read it as NULL. As one text, it binds sooner.
    schema = ", ".join(
        f"{name} = {{name: {name}, type: {kind}, default_value: NULL}}" for name, kind in types.items()
    )
    columns = ", ".join(f'"{name}"' for name in types)
    return (
        f"select {run_sql} as run, {columns} from read_parquet([{', '.join(map(literal, files))}], "
        f"hive_partitioning = false, schema = '{{{schema}}}'::{_SCHEMA_TYPE})"
    )


def literal(text: str) -> str:
    """Views and COPY take no bound values, so their paths are quoted here."""
    return "'" + text.replace("'", "''") + "'"
