"""Writing and reading the store's Parquet files."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from profdb.store.folder import sync
from profdb.store.layout import new_file_name

# Most integers rise from row to row. These do not, and compress better as they are.
_JUMPING = ("duration_ps", "self_time_ps")
_JOINED_ROWS = 2**16
# Fewer rows say little about the batches that follow them.
_TELLING_ROWS = 1000
# Starting zstd for each column is a third of the time of a shorter table, and makes it no smaller than snappy.
_ZSTD_PAYS_FROM_ROWS = 100
_ENTRY_KEY, _NOTE_KEY = b"profdb.entry", b"profdb.note"
UNREADABLE = (OSError, ValueError, pa.ArrowException)


class Writer(NamedTuple):
    name: str
    write: Callable[[pa.Table], None]


def write(folder: Path, table: pa.Table, name: str, entry: bytes = b"", note: bytes = b"") -> None:
    """`entry` and `note` go into the footer."""
    footer = {key: text for key, text in ((_ENTRY_KEY, entry), (_NOTE_KEY, note)) if text}
    with writer(folder, table, name, footer, is_short=len(table) < _ZSTD_PAYS_FROM_ROWS) as file:
        file.write(table)


@contextmanager
def writer(
    folder: Path,
    first: pa.Table,
    name: str | None = None,
    footer: dict[bytes, bytes] | None = None,
    is_short: bool = False,
) -> Iterator[Writer]:
    """A new file for batches like `first`. It is synced when the block ends."""
    path = folder / (name or new_file_name())
    integers = [field.name for field in first.schema if field.type == pa.int64()]
    repeating = [
        f"{field.name}.list.element" if pa.types.is_list(field.type) else field.name
        for field in first.schema
        if field.name not in integers and not _lists_distinct_texts(first[field.name])
    ]
    # Arrow would take a path that looks like a URL for one, and hides the system's error numbers.
    with (
        path.open("wb") as file,
        pq.ParquetWriter(
            file,
            first.schema,
            compression="snappy" if is_short else "zstd",
            compression_level=None if is_short else 1,
            use_dictionary=repeating,
            dictionary_pagesize_limit=2**26,
            column_encoding={
                name: "PLAIN" if name in _JUMPING else "DELTA_BINARY_PACKED" for name in integers
            },
            write_statistics=[name for name in integers if first[name].null_count < len(first)],
            write_batch_size=2**14,
            write_page_checksum=True,
            store_schema=False,
        ) as out,
    ):
        yield Writer(path.name, out.write_table)
        if footer:
            out.add_key_value_metadata(footer)
    sync(path)


def _lists_distinct_texts(column: pa.ChunkedArray) -> bool:
    """As the arguments of a trace's events do. Without a dictionary, they take half the time and room."""
    if column.type != pa.list_(pa.dictionary(pa.int32(), pa.string())) or len(column) < _TELLING_ROWS:
        return False
    return all(len(chunk.values.dictionary) >= len(chunk.values) > 0 for chunk in column.chunks)


def join(folder: Path, names: list[str]) -> str:
    """Replace small files of one table by a new one. Returns its name."""
    batches = _batches([folder / name for name in names])
    with writer(folder, first := next(batches)) as file:
        for batch in itertools.chain([first], batches):
            file.write(batch)
    for name in names:
        (folder / name).unlink()
    return file.name


def _batches(paths: list[Path]) -> Iterator[pa.Table]:
    tables, rows = [], 0
    for path in paths:
        tables.append(read(path))
        if (rows := rows + len(tables[-1])) >= _JOINED_ROWS or path == paths[-1]:
            yield pa.concat_tables(tables)
            tables, rows = [], 0


def read(path: Path) -> pa.Table:
    with path.open("rb") as file:
        return pq.ParquetFile(file).read(use_threads=False)


def batches(path: Path) -> Iterator[pa.Table]:
    with path.open("rb") as file:
        for batch in pq.ParquetFile(file).iter_batches(_JOINED_ROWS, use_threads=False):
            yield pa.Table.from_batches([batch])


def footer_entry(path: Path) -> bytes | None:
    return _footer(path).get(_ENTRY_KEY)


def footer_note(path: Path) -> bytes:
    return _footer(path).get(_NOTE_KEY, b"")


def _footer(path: Path) -> dict[bytes, bytes]:
    with path.open("rb") as file:
        return pq.read_metadata(file).metadata or {}


def verify(path: Path) -> None:
    """Read every page against its checksum. Raises one of `UNREADABLE`."""
    with path.open("rb") as file:
        for _ in pq.ParquetFile(file, page_checksum_verification=True).iter_batches(use_threads=False):
            pass
