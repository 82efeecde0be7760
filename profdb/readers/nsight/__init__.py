"""Nsight Systems: the SQLite file that `nsys export` and `nsys stats` write."""

from collections.abc import Iterator

from profdb.io import sqlite
from profdb.io.source import Source
from profdb.model.errors import ReadError
from profdb.model.profile import Profile
from profdb.readers.shared.reader import Reader

_REPORT_SUFFIXES = (".nsys-rep", ".qdrep")


def _read(source: Source) -> Iterator[Profile]:
    from profdb.readers.nsight.export import Export
    from profdb.readers.shared.gpu.profiles import profiles_of

    if source.name.endswith(_REPORT_SUFFIXES):
        raise ReadError(
            "is in the closed format of Nsight Systems. Run `nsys export --type sqlite` on it, "
            "and ingest the .sqlite file.",
            "foreign",
        )
    with sqlite.opened(source) as database:
        recording, facts = Export(database, source).read()
    yield from profiles_of(recording, facts, source)


def _recognises(source: Source) -> bool:
    return sqlite.mentions(source, b"StringIds", b"CUPTI_ACTIVITY_KIND_")


def _exported_from(name: str) -> list[str]:
    stem = name.removesuffix(".gz").removesuffix(".sqlite")
    return [stem + suffix for suffix in _REPORT_SUFFIXES] if stem != name else []


READERS = [
    Reader(
        "nsys-sqlite",
        "The SQLite exports of Nsight Systems.",
        _read,
        _recognises,
        file_names=r"\.(nsys-rep|qdrep)$",
        derived_names=_exported_from,
    )
]
