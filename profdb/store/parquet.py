"""Writing and reading the store's Parquet files."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from profdb.store.layout import new_file_name, sync

# Most integers rise from row to row. These do not, and compress better as they are.
_JUMPING = ("duration_ps", "self_time_ps")


def write(folder: Path, batches: Iterable[pa.Table]) -> str:
    """Write at least one batch to a new, synced file in `folder`, and return the file's name."""
    path = folder / new_file_name()
    remaining = iter(batches)
    first = next(remaining)
    integers = [field.name for field in first.schema if field.type == pa.int64()]
    repeating = [
        f"{field.name}.list.element" if pa.types.is_list(field.type) else field.name
        for field in first.schema
        if field.name not in integers
    ]
    # Arrow would take a path that looks like a URL for one, and hides the system's error numbers.
    with (
        path.open("wb") as file,
        pq.ParquetWriter(
            file,
            first.schema,
            compression="zstd",
            compression_level=1,
            use_dictionary=repeating,
            dictionary_pagesize_limit=2**26,
            column_encoding={
                name: "PLAIN" if name in _JUMPING else "DELTA_BINARY_PACKED" for name in integers
            },
            write_statistics=[name for name in integers if first[name].null_count < len(first)],
            write_batch_size=2**14,
            write_page_checksum=True,
            store_schema=False,
        ) as writer,
    ):
        writer.write_table(first)
        for batch in remaining:
            writer.write_table(batch)
    sync(path)
    return path.name


def read(path: Path, columns: list[str] | None = None) -> pa.Table:
    with path.open("rb") as file:
        return pq.ParquetFile(file).read(columns, use_threads=False)


def verify(path: Path) -> None:
    """Read every page against its checksum. Raises OSError or an Arrow error."""
    with path.open("rb") as file:
        for _ in pq.ParquetFile(file, page_checksum_verification=True).iter_batches(use_threads=False):
            pass
