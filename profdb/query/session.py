"""DuckDB over one state of the store, narrowed to some of its runs."""

import glob
import os
import re
import tempfile
import threading
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import msgspec

from profdb.model.errors import ProfdbError, QueryError, unknown
from profdb.model.schema import TABLES
from profdb.query.findings import ALL_FINDINGS, findings_sql
from profdb.query.peaks import device_peaks
from profdb.query.results import QueryResult, Result
from profdb.query.scan import literal, scan_sql
from profdb.query.sql_files import sql_texts, words_in, words_of_own_sql
from profdb.query.views import all_views, public_views
from profdb.render.presentation import Presentation
from profdb.store.manifest import RunRecord
from profdb.store.store import Store

if TYPE_CHECKING:
    import numpy

    from profdb.query.on_demand import OnDemand

# The tables that come from no Parquet file, with their types.
_LISTED = {
    "stored.runs": '[{"run": "varchar", "started_at": "timestamp", "ingested_at": "timestamp", '
    '"framework": "varchar", "device_type": "varchar", "side": "varchar", "steps": "bigint", '
    '"step_time_ps": "bigint", "warm_up_steps": "bigint[]", "errors": "bigint", "missing_ranks": "bigint", '
    '"has_holes": "boolean", "tags": "map(varchar, varchar)", "paths": "varchar[]"}]',
    "stored.device_peaks": '[{"device_type": "varchar", "peak_flops_per_s": "double", '
    '"peak_bytes_per_s": "double", "is_users": "boolean"}]',
}
_SMALL_TABLES = {
    f"stored.{name}" for name in ("clocks", "devices", "memory_peaks", "step_breakdown", "steps")
}
# Sessions in several threads share one file system.
_REGISTERING = threading.Lock()
# Parsing is most of the time that defining a view takes, and a page or a server starts many sessions.
_PARSED_DEFINITIONS: dict[str, duckdb.Statement] = {}
_PARAMETER = re.compile(r"\$(\w+)")
_TABLE_NAME = r'"table_name":"(\w+)"'
_READS_CATALOG = re.compile(r"\b(show|information_schema|duckdb_\w+|pg_\w+|sqlite_\w+)\b", re.IGNORECASE)


def _started() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": str(Path(tempfile.gettempdir()) / f"profdb-{uuid.uuid4().hex}"),
        }
    )


class Session:
    """Starting DuckDB takes longer than most queries, so a session shares that of the one it is `within`."""

    def __init__(self, store: Store, records: dict[str, RunRecord], within: "Session | None" = None) -> None:
        self.store = store
        self.records = records
        # Whether no query will filter on `run`. Then the files of a small table are opened only once.
        self.reads_all_runs: bool = bool(within and within.reads_all_runs)
        self._defined: set[str] = set()
        self._outermost: Session | None = within and (within._outermost or within)
        if within is None:
            self._catalog, self._connection = "memory", _started()
        else:
            self._catalog, self._connection = f"c{uuid.uuid4().hex}", within._connection.cursor()
            self._connection.execute(f"attach ':memory:' as {self._catalog}; use {self._catalog}")
        self._connection.execute(
            "set enable_progress_bar = false; create schema stored; create schema results"
        )

    @property
    def stored_tables(self) -> set[str]:
        """Those in which any of the runs has rows."""
        return {table for record in self.records.values() for table in record.files}

    @property
    def tables_named(self) -> set[str]:
        """The stored tables that the queries so far may have read."""
        return {name.removeprefix("stored.") for name in self._defined if name.startswith("stored.")}

    @property
    def views_named(self) -> set[str]:
        return self._defined & all_views().keys()

    def narrowed(self, runs: list[str]) -> "Session":
        return Session(self.store, {run: self.records[run] for run in runs}, self)

    def over(self, runs: Collection[str]) -> "Session":
        """A session that `reads_all_runs`, for queries of our own. If the runs are just its own, this becomes that."""
        session = self if self.records.keys() == set(runs) else self.narrowed(list(runs))
        session.reads_all_runs = True
        return session

    def query(self, sql: str, params: Mapping[str, Any] | None = None) -> Result:
        """Run one or more statements, and return the rows of the last."""
        params, table = params or {}, f"{self._catalog}.results.r{uuid.uuid4().hex}"
        with self._explained():
            statements = self._prepared(sql, params)
            # With a semicolon, even a lone query cannot stand in brackets.
            if len(statements) == 1 and statements[0].type == duckdb.StatementType.SELECT and ";" not in sql:
                self._select_into(table, statements[0], params)
            elif (relation := self._relation(sql, statements, params)) is None:
                return Result([], presentation=Presentation(empty="Done."))
            else:
                relation.to_table(table)
            return QueryResult(self._connection, table)

    def rows(self, sql: str, /, **params: Any) -> list[tuple[Any, ...]]:
        """For one statement of our own. Unlike `query`, it is planned once and leaves no table behind."""
        with self._explained():
            return self._executed(sql, params).fetchall()

    def dicts(self, sql: str, /, **params: Any) -> list[dict[str, Any]]:
        with self._explained():
            cursor = self._executed(sql, params)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def arrays(self, sql: str, /, **params: Any) -> list["numpy.ndarray"]:
        with self._explained():
            return list(self._executed(sql, params).fetchnumpy().values())

    def count_statements(self, sql: str) -> int:
        with self._explained():
            # DuckDB's own split would count the statements that a PIVOT expands to.
            marks = [sql.encode()[at : at + 1] == b";" for at, _ in duckdb.tokenize(sql)]
        return sum(not is_end for is_end, _ in groupby(marks))

    def tables_read_by(self, sql: str) -> set[str]:
        """The stored tables behind the views that the SQL selects from."""
        with self._explained():
            tree = self._connection.sql(f"select json_serialize_sql({literal(sql)})").fetchall()[0][0]
        # A PIVOT has no tree until it is bound.
        pending = set(words_in(sql) if '"error":true' in tree else re.findall(_TABLE_NAME, tree.lower()))
        tables = pending & TABLES.keys()
        seen: set[str] = set()
        while pending := (pending & all_views().keys()) - seen:
            seen |= pending
            words = {word for view in pending for word in words_of_own_sql(all_views()[view].sql)}
            tables |= {
                word.removeprefix("stored.") for word in words if word.startswith("stored.")
            } & TABLES.keys()
            pending = words
        return tables

    def copy(self, sql: str, path: Path, options: str) -> None:
        with self._explained():
            self._define_named(sql)
            self._connection.execute(f"copy ({sql}) to {literal(str(path))} ({options})")

    def _executed(self, sql: str, params: Mapping[str, Any]) -> duckdb.DuckDBPyConnection:
        self._define_named(sql)
        return self._connection.execute(sql, {name: params[name] for name in _PARAMETER.findall(sql)})

    def _prepared(self, sql: str, params: Mapping[str, Any]) -> list[duckdb.Statement]:
        statements = self._connection.extract_statements(sql)
        if not statements:
            raise QueryError("The query is empty.")
        self._define_named(" ".join(all_views()) + " " + sql if _READS_CATALOG.search(sql) else sql)
        if missing := {name for each in statements for name in each.named_parameters} - set(params):
            raise QueryError(
                f"The query needs a value for ${min(missing)}: add --param {min(missing)}=VALUE."
            )
        return statements

    def _select_into(self, table: str, select: duckdb.Statement, params: Mapping[str, Any]) -> None:
        """A relation would bind the query a second time, which is a third of its time on a small store."""
        own = {name: params[name] for name in select.named_parameters}
        try:
            self._connection.execute(f"create table {table} as from (\n{select.query}\n)", own)
        except duckdb.Error:
            # This tells a mistake without quoting the statement around the query.
            self._connection.sql(select.query, params=own or None)
            raise

    def _relation(
        self, sql: str, statements: list[duckdb.Statement], params: Mapping[str, Any]
    ) -> duckdb.DuckDBPyRelation | None:
        # PIVOT expands to statements without text of their own, so unbound SQL goes in whole.
        if not any(each.named_parameters for each in statements):
            return self._connection.sql(sql)
        for each in statements[:-1]:
            self._connection.execute(each, {name: params[name] for name in each.named_parameters})
        last = statements[-1]
        return self._connection.sql(last.query, params={name: params[name] for name in last.named_parameters})

    def _define_named(self, sql: str) -> None:
        """Create only the views that the SQL may name: file lists are long in a large store."""
        self._define(words_in(sql))

    def _define(self, names: Iterable[str]) -> None:
        """A word that names nothing is passed over."""
        for name in names:
            if name in self._defined:
                continue
            if name in (macros := sql_texts("sql/macros")):
                self._execute_definition(f"create macro {name}\n{macros[name]}")
            elif name in _LISTED:
                self._connection.execute(f"create table {name} as {self._listed_sql(name)}")
            elif name in all_views():
                self._define_view(name)
            elif name.startswith("stored.") and name.removeprefix("stored.") in TABLES:
                self._define_stored(name)
            else:
                continue
            self._defined.add(name)

    def _define_view(self, name: str) -> None:
        sql = findings_sql(self.stored_tables) if name == ALL_FINDINGS else all_views()[name].sql
        self._execute_definition(f"create view {name} with (defer_binding) as\n{sql}")
        # Its words can lead back to it, where a column has the name of a view.
        self._defined.add(name)
        self._define(words_of_own_sql(sql))

    def _execute_definition(self, sql: str) -> None:
        if sql not in _PARSED_DEFINITIONS:
            (_PARSED_DEFINITIONS[sql],) = self._connection.extract_statements(sql)
        self._connection.execute(_PARSED_DEFINITIONS[sql])

    def _define_stored(self, name: str) -> None:
        scan = scan_sql(name.removeprefix("stored."), self.records, self._locate)
        if self.reads_all_runs and name in _SMALL_TABLES:
            try:
                self._connection.execute(f"create table {name} as\n{scan}")
                return
            except duckdb.InterruptException:
                raise
            except duckdb.Error:
                # As a view, a table with a lost or damaged file fails only the queries that do read it.
                pass
        self._connection.execute(f"create view {name} with (defer_binding) as\n{scan}")

    def _locate(self, keys: list[str]) -> str:
        """A view may be defined and never read, and a filter on `run` may skip most of its files."""
        # Every key is asked for, so that a cache keeps them all.
        if remote := list(filter(self.store.backend.is_remote, keys)):
            with _REGISTERING:
                return (self._outermost or self)._on_demand.offer(remote)
        return glob.escape(os.fspath(self.store.fetched([])))

    @cached_property
    def _on_demand(self) -> "OnDemand":
        from profdb.query.on_demand import OnDemand

        self._connection.cursor().register_filesystem(filesystem := OnDemand(self.store))
        return filesystem

    def _listed_sql(self, name: str) -> str:
        if name == "stored.device_peaks":
            rows = device_peaks(self.store.peaks_file())
        else:
            rows = [
                msgspec.structs.asdict(record.summary)
                | {
                    "run": run,
                    "started_at": record.started_at,
                    "tags": record.tags,
                    "paths": record.origin.paths,
                }
                for run, record in self.records.items()
            ]
        # Quoted and not bound: binding makes DuckDB import numpy, which doubles a simple query's time.
        values = literal(msgspec.json.encode(rows).decode())
        return f"select unnest(from_json({values}, '{_LISTED[name]}'), max_depth := 2)"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except duckdb.Error as error:
            raise self._explain(str(error)) from error

    def _explain(self, message: str) -> ProfdbError:
        # DuckDB can only suggest among the views that were created.
        if table := re.match(r"Catalog Error: Table with name (.+) does not exist", message):
            return QueryError(str(unknown("view", table[1].strip('"'), public_views())))
        if ".parquet" in message and "/run=" in message:
            return QueryError(f"{message.splitlines()[0]}\n`profdb vacuum` lists missing and damaged files.")
        return QueryError(message)
