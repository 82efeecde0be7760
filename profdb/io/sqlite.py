"""A profiler's SQLite file. Only its plain tables are read, so nothing in its schema is ever run."""

import math
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from profdb.io.source import Source
from profdb.model.errors import ReadError
from profdb.model.tables import Ints
from profdb.model.threads import cores, helpers, map_ahead

_MAGIC = b"SQLite format 3\0"
_BATCH_ROWS = 2**15
# A text stays as it is, since a cast would silently make it zero.
_JOINED_INTEGERS = (
    "group_concat(case typeof({0}) when 'real' then cast({0} as integer) else ifnull({0}, -1) end)"
)


class _Batch(NamedTuple):
    first_and_last_id: tuple[float, float]
    length: int


def mentions(source: Source, *names: bytes) -> bool:
    """Whether it is a database that names one of these tables. The schema can lie anywhere in the file."""
    blocks = chain([source.head], source.blocks())
    return source.head.startswith(_MAGIC) and any(name in block for block in blocks for name in names)


class Database:
    """A table that the file lacks has no rows. A column named with a `?` can be absent or NULL."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path, self._connection = path, connection
        # Views and virtual tables have no pages.
        listed = connection.execute("select name from sqlite_master where type = 'table' and rootpage > 0")
        self.tables = [str(name) for (name,) in listed]

    def columns(self, table: str) -> set[str]:
        """Without generated columns, which are expressions."""
        listed = self._connection.execute("select name from pragma_table_info(?)", [table])
        return {name for (name,) in listed} if table in self.tables else set()

    def rows(self, table: str, columns: str, condition: str = "", *bound: str) -> Iterator[Any]:
        if not (selected := self._selected(table, columns)):
            return iter(())
        return self._connection.execute(
            f"select {', '.join(selected)} from {_quoted(table)} {condition}", bound
        )

    def integers(self, table: str, columns: str) -> Iterator[list[Ints]]:
        """The columns in batches, with -1 for NULL.

        SQLite joins each column of a batch into one text. No cell becomes a Python object, and every core helps.
        """
        if not (selected := self._selected(table, columns)):
            return
        joined = ", ".join(map(_JOINED_INTEGERS.format, selected))
        sql = f"select count(*), {joined} from {_quoted(table)} where _rowid_ between ? and ?"

        def read(batch: _Batch) -> list[Ints]:
            with _connected(self._path) as connection:
                length, *texts = connection.execute(sql, batch.first_and_last_id).fetchone()
            if length != batch.length:
                raise sqlite3.DatabaseError(f"the rows of {table} are out of order")
            try:
                cells = pc.split_pattern(pa.array(texts), ",").values.cast(pa.int64())
                return list(cells.to_numpy().reshape(len(texts), length))
            except ValueError:
                raise ReadError(
                    f"is damaged: its table {table} has a time or an id that is no number."
                ) from None

        batches = self._batches(table)
        with helpers(cores() if len(batches) > 1 else 0) as threads:
            yield from map_ahead(threads, read, batches, cores())

    def look_up(self, table: str, column: str, ids: Ints) -> dict[int, Any]:
        """The column's value in the rows that have these ids."""
        wanted = str(np.unique(ids).tolist())
        return dict(self.rows(table, f"id {column}", "where id in (select value from json_each(?))", wanted))

    def _batches(self, table: str) -> list[_Batch]:
        (total,) = self._connection.execute(f"select count(*) from {_quoted(table)}").fetchone()
        following = (
            f"select _rowid_ as id from {_quoted(table)} where _rowid_ > ? order by 1 limit {_BATCH_ROWS}"
        )
        batches, last = [], -math.inf
        for done in range(0, total, _BATCH_ROWS):
            first, last = self._connection.execute(
                f"select min(id), max(id) from ({following})", [last]
            ).fetchone()
            batches.append(_Batch((first, last), min(total - done, _BATCH_ROWS)))
        return batches

    def _selected(self, table: str, columns: str) -> list[str]:
        if not (present := self.columns(table)):
            return []
        selected = []
        for column in columns.split():
            name = column.removesuffix("?")
            if name not in present and name == column:
                raise ReadError(f"has an unknown layout: its table {table} lacks {name}.", "unsupported")
            selected.append(_quoted(name) if name in present else "null")
        return selected


@contextmanager
def opened(source: Source) -> Iterator[Database]:
    if not source.head.startswith(_MAGIC):
        raise ReadError("is no SQLite file. Export or copy it again.")
    try:
        with _unpacked(source) as path, _connected(path) as connection:
            yield Database(path, connection)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise ReadError(f"is a damaged or cut SQLite file ({error}). Export or copy it again.") from error


@contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True)) as connection:
        connection.text_factory = lambda text: text.decode(errors="replace")
        connection.execute("pragma trusted_schema = off")
        yield connection


@contextmanager
def _unpacked(source: Source) -> Iterator[Path]:
    if source.plain_file:
        yield source.plain_file.absolute()
        return
    with tempfile.NamedTemporaryFile() as copy:
        copy.writelines(source.blocks())
        copy.flush()
        yield Path(copy.name)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def integer(value: object) -> int | None:
    """SQLite lets any column hold any type."""
    return value if isinstance(value, int) else None


def text(value: object) -> str | None:
    return value or None if isinstance(value, str) else None
