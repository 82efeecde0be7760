"""A profiler's SQLite file. Only its plain tables are read, so nothing in its schema is ever run."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from profdb.io.source import Source
from profdb.model.errors import ReadError
from profdb.model.tables import Ints

_MAGIC = b"SQLite format 3\0"
_BATCH_ROWS = 2**15


def mentions(source: Source, *names: bytes) -> bool:
    """Whether it is a database that names one of these tables. The schema can lie anywhere in the file."""
    blocks = chain([source.head], source.blocks())
    return source.head.startswith(_MAGIC) and any(name in block for block in blocks for name in names)


class Database:
    """A table that the file lacks has no rows. A column named with a `?` can be absent or NULL."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.text_factory = lambda text: text.decode(errors="replace")
        connection.execute("pragma trusted_schema = off")
        # Views and virtual tables have no pages.
        listed = connection.execute("select name from sqlite_master where type = 'table' and rootpage > 0")
        self.tables = [str(name) for (name,) in listed]

    def columns(self, table: str) -> set[str]:
        """Without generated columns, which are expressions."""
        listed = self._connection.execute("select name from pragma_table_info(?)", [table])
        return {name for (name,) in listed} if table in self.tables else set()

    def rows(self, table: str, columns: str) -> Iterator[Any]:
        return self._select(table, columns, "{}")

    def integers(self, table: str, columns: str) -> Iterator[list[Ints]]:
        """The columns in batches, with -1 for NULL."""
        rows, width = self._select(table, columns, "ifnull({}, -1)"), len(columns.split())
        while isinstance(rows, sqlite3.Cursor) and (batch := rows.fetchmany(_BATCH_ROWS)):
            try:
                values = np.fromiter(chain.from_iterable(batch), np.int64, len(batch) * width)
            except (TypeError, ValueError, OverflowError):
                raise ReadError(
                    f"is damaged: its table {table} has a time or an id that is no number."
                ) from None
            yield list(values.reshape(-1, width).T)

    def look_up(self, table: str, column: str, ids: Ints) -> dict[int, Any]:
        """The column's value in the rows that have these ids."""
        wanted = str(np.unique(ids).tolist())
        condition = "where id in (select value from json_each(?))"
        return dict(self._select(table, f"id {column}", "{}", condition, wanted))

    def _select(self, table: str, columns: str, form: str, condition: str = "", *bound: str) -> Iterator[Any]:
        if not (present := self.columns(table)):
            return iter(())
        selected = []
        for column in columns.split():
            name = column.removesuffix("?")
            if name not in present and name == column:
                raise ReadError(f"has an unknown layout: its table {table} lacks {name}.", "unsupported")
            selected.append(form.format(_quoted(name) if name in present else "null"))
        return self._connection.execute(
            f"select {', '.join(selected)} from {_quoted(table)} {condition}", bound
        )


@contextmanager
def opened(source: Source) -> Iterator[Database]:
    if not source.head.startswith(_MAGIC):
        raise ReadError("is no SQLite file. Export or copy it again.")
    try:
        with (
            _unpacked(source) as path,
            closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True)) as connection,
        ):
            yield Database(connection)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        raise ReadError(f"is a damaged or cut SQLite file ({error}). Export or copy it again.") from error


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
