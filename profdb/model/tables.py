"""Arrow tables in the shapes that `schema` defines."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from profdb.model import schema
from profdb.model.aliases import Floats as Floats
from profdb.model.aliases import Ints as Ints
from profdb.model.aliases import Mask as Mask
from profdb.model.aliases import Row as Row

# Stands for NULL in numpy columns of integers.
MISSING = np.iinfo(np.int64).min

# Stored tables by name. One can come in several batches.
Tables = Iterable[tuple[str, pa.Table]]

_FEW = 2**12

# Text is dictionary-encoded: names repeat, and what depends on a name is worked out once for each.
CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
_ARROW_TYPES = {
    schema.TEXT: CODED_TEXT,
    schema.INTEGER: pa.int64(),
    schema.REAL: pa.float64(),
    schema.BOOLEAN: pa.bool_(),
    schema.TEXTS: pa.list_(CODED_TEXT),
}


@cache
def arrow_type(column: str) -> pa.DataType:
    return _ARROW_TYPES[schema.COLUMNS[column].type]


def coded(codes: Ints, texts: Sequence[str | None]) -> pa.DictionaryArray:
    """`texts[code]` for each code; a negative code gives NULL."""
    if len(texts) > _FEW:
        return pick(pa.array(texts, pa.string()).dictionary_encode(), codes)
    # Arrow's kernels take longer to start than this takes in all.
    numbers: dict[str, int] = {}
    own = [-1 if text is None else numbers.setdefault(text, len(numbers)) for text in texts]
    indices = np.array([*own, -1], np.int32)[np.maximum(codes, -1)]
    unknown = indices < 0
    indices = pa.array(indices, mask=unknown if unknown.any() else None)
    return pa.DictionaryArray.from_arrays(indices, pa.array(list(numbers), pa.string()), safe=False)


def pick(values: pa.Array, codes: Ints) -> pa.Array:
    """`values[code]` for each code; a negative code gives NULL."""
    return values.take(pa.array(codes, mask=codes < 0))


def nullable(values: Ints | Floats) -> pa.Array:
    """An Arrow column with NULL for MISSING or NaN."""
    if values.dtype.kind == "i" and values.itemsize < 8:
        return pa.array(values.astype(np.int64))
    unknown = np.isnan(values) if values.dtype.kind == "f" else values == MISSING
    return pa.array(values, mask=unknown if unknown.any() else None)


def text_codes(column: pa.Array | pa.ChunkedArray) -> tuple[Ints, list[str]]:
    """The reverse of `coded`."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    codes = column.indices.fill_null(-1) if column.null_count else column.indices
    return codes.to_numpy(), column.dictionary.to_pylist()


def from_rows(rows: Iterable[Row]) -> pa.Table:
    """A table of the columns that any row has."""
    rows = list(rows)
    names = dict.fromkeys(name for row in rows for name in row)
    return from_columns(len(rows), {name: [row.get(name) for row in rows] for name in names})


def from_columns(length: int, columns: Mapping[str, Any]) -> pa.Table:
    """A table from lists, Arrow or numpy columns, and from single values that hold for every row."""
    arrays = [_column(name, values, length) for name, values in columns.items()]
    return pa.Table.from_arrays(arrays, schema=_schema(tuple(columns)))


def with_columns(table: pa.Table, columns: Mapping[str, Any]) -> pa.Table:
    for name, values in columns.items():
        column, at = _column(name, values, len(table)), table.schema.get_field_index(name)
        table = table.append_column(name, column) if at < 0 else table.set_column(at, name, column)
    return table


def conform(name: str, table: pa.Table, defaults: Row) -> pa.Table:
    """All the stored table's columns, in order. Those that `table` lacks come from `defaults`."""
    present = dict(zip(table.schema.names, table.columns, strict=True))
    return from_columns(len(table), {c: present.get(c, defaults.get(c)) for c in schema.TABLES[name].columns})


def has_values(table: pa.Table, column: str) -> bool:
    return bool(table.schema.get_field_index(column) >= 0 and table[column].null_count < len(table))


def rows_where(table: pa.Table, column: str, text: str) -> pa.Table:
    codes, texts = text_codes(table[column])
    is_equal = np.array([each == text for each in (*texts, None)])[codes]
    return table if is_equal.all() else table.filter(is_equal) if is_equal.any() else table.slice(0, 0)


@lru_cache(2**8)
def _schema(names: tuple[str, ...]) -> pa.Schema:
    return pa.schema([(name, arrow_type(name)) for name in names])


def _column(name: str, values: Any, length: int) -> pa.Array | pa.ChunkedArray:
    kind = arrow_type(name)
    if isinstance(values, list):
        return pa.array(values, kind)
    if isinstance(values, np.ndarray):
        values = nullable(values) if values.dtype.kind in "if" else pa.array(values)
    if isinstance(values, (pa.Array, pa.ChunkedArray)):
        return values if values.type == kind else values.cast(kind)
    # Small tables of many ranks share these columns.
    return (_shared_constant if length <= _FEW else _constant)(kind, values, length)


def _constant(kind: pa.DataType, value: Any, length: int) -> pa.Array:
    if value is None:
        return pa.nulls(length, kind)
    if isinstance(value, str):
        return pa.DictionaryArray.from_arrays(np.zeros(length, np.int32), [value], safe=False)
    return pa.repeat(pa.scalar(value, kind), length)


_shared_constant = lru_cache(2**9)(_constant)
