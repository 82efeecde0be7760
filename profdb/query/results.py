"""Rows with named columns, as every query, report and comparison returns them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

from profdb.model.errors import ProfdbError, unknown
from profdb.render import notebook_text
from profdb.render.presentation import Presentation

if TYPE_CHECKING:
    import duckdb
    import pandas
    import pyarrow

_BATCH_ROWS = 4096


class Result:
    """Iterating gives one dict per row."""

    def __init__(
        self,
        columns: Sequence[str],
        rows: Iterable[Sequence[Any]] = (),
        presentation: Presentation | None = None,
    ) -> None:
        self.columns = list(columns)
        self.presentation = presentation or Presentation()
        self._rows = [tuple(row) for row in rows]

    @property
    def notes(self) -> list[str]:
        return self.presentation.notes

    @property
    def rows(self) -> list[tuple[Any, ...]]:
        return list(self.iter_rows())

    def iter_rows(self) -> Iterator[tuple[Any, ...]]:
        return iter(self._rows)

    def column(self, name: str) -> list[Any]:
        if name not in self.columns:
            raise unknown("column", name, self.columns)
        index = self.columns.index(name)
        return [row[index] for row in self.iter_rows()]

    def head(self, rows: int) -> "Result":
        """The first rows, with a note if there are more."""
        more = [f"The first {rows:,} of {len(self):,} rows."] if len(self) > rows else []
        presentation = replace(self.presentation, notes=self.notes + more)
        return Result(self.columns, islice(self.iter_rows(), rows), presentation)

    def to_arrow(self) -> "pyarrow.Table":
        import pyarrow

        return pyarrow.table({name: self.column(name) for name in self.columns})

    def to_pandas(self) -> "pandas.DataFrame":
        try:
            return self.to_arrow().to_pandas(maps_as_pydicts="strict")
        except ImportError as error:
            raise ProfdbError("to_pandas() needs pandas. Install it with `pip install pandas`.") from error

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.iter_rows())

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return notebook_text(self)

    def _repr_html_(self) -> str:
        from profdb.render.notebook import html

        return html(self)


class QueryResult(Result):
    """Rows that stay in DuckDB's memory until asked for. They hold nothing in the store."""

    def __init__(self, connection: "duckdb.DuckDBPyConnection", table: str) -> None:
        super().__init__(connection.table(table).columns)
        self._connection = connection
        self._table = table

    def iter_rows(self) -> Iterator[tuple[Any, ...]]:
        cursor = self._connection.cursor().execute(f"from {self._table}")
        while batch := cursor.fetchmany(_BATCH_ROWS):
            yield from batch

    def to_arrow(self) -> "pyarrow.Table":
        import pyarrow

        relation = self._connection.table(self._table)
        table = relation.to_arrow_table()
        for index, kind in enumerate(relation.types):
            # A sum of integers is 128 bits wide, which pandas would hold as Decimal objects.
            if str(kind) == "HUGEINT":
                try:
                    narrowed = table[index].cast(pyarrow.int64())
                except pyarrow.ArrowInvalid:
                    continue
                table = table.set_column(index, self.columns[index], narrowed)
        return table

    def __len__(self) -> int:
        return len(self._connection.table(self._table))
