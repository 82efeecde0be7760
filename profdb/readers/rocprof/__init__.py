"""What AMD's rocprofv3 writes: a rocpd database, JSON, or a CSV file of kernels."""

import re
from collections.abc import Iterator

from profdb.io import sqlite
from profdb.io.source import Source
from profdb.model.profile import Profile
from profdb.readers.shared.reader import Reader

_JSON = re.compile(r'\{\s*"rocprofiler-sdk-tool"\s*:\s*\[')
# In any order. A table of counters has these columns too, with a row for each counter of each kernel.
_CSV_HEADER = re.compile(
    r"^(?=.{0,2000}Kernel_Name\b)(?=.{0,2000}Start_Timestamp\b)(?=.{0,2000}End_Timestamp\b)(?!.{0,2000}Counter_Name)",
    re.IGNORECASE | re.MULTILINE,
)
_KERNEL_COLUMNS = re.compile(r"KERNEL_DISPATCH|Agent_Id.*Queue_Id|Queue_Id.*Agent_Id")
# One capture in each format, the richest first.
_ENDINGS = ("_results.db", "_results.json", "_kernel_trace.csv")


def _read_database(source: Source) -> Iterator[Profile]:
    from profdb.readers.rocprof.rocpd import read

    return read(source)


def _read_json(source: Source) -> Iterator[Profile]:
    from profdb.readers.rocprof.results import read

    return read(source, _JSON)


def _read_csv(source: Source) -> Iterator[Profile]:
    from profdb.readers.rocprof.kernel_trace import read

    return read(source, _CSV_HEADER)


def _starts_with(pattern: re.Pattern[str], source: Source) -> bool:
    return bool(pattern.search(source.head_text)) and not source.name.endswith(
        (".py", ".md", ".ipynb", ".html")
    )


def _poorer_copies(name: str) -> list[str]:
    for at, ending in enumerate(_ENDINGS):
        if name.endswith(ending):
            return [name.removesuffix(ending) + poorer for poorer in _ENDINGS[at + 1 :]]
    return []


READERS = [
    Reader(
        "rocpd",
        "The SQLite databases of rocprofv3.",
        _read_database,
        lambda source: sqlite.mentions(source, b"rocpd_"),
        derived_names=_poorer_copies,
    ),
    Reader(
        "rocprof-json",
        "The JSON results of rocprofv3.",
        _read_json,
        lambda source: _starts_with(_JSON, source),
    ),
    Reader(
        "rocprof-csv",
        "The kernel traces of rocprofv3, as CSV.",
        _read_csv,
        lambda source: _starts_with(_CSV_HEADER, source) and _KERNEL_COLUMNS.search(source.head_text),
        file_names=r"_kernel_trace\.csv$",
    ),
]
