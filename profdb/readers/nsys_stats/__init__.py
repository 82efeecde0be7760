"""The summaries that `nsys stats` prints, as text or CSV."""

import re
from collections.abc import Iterator

from profdb.io.source import Source
from profdb.model.profile import Profile
from profdb.readers.shared.reader import Reader

_HEADER = re.compile(r'Time ?(?:\(%\)|%)"?([ \t,;|]+)"?Total Time(?: \((\w+)\))?')


def _read(source: Source) -> Iterator[Profile]:
    from profdb.readers.nsys_stats.summaries import profiles_of
    from profdb.readers.nsys_stats.tables import read_tables

    return profiles_of(read_tables(source, _HEADER), source)


def _recognises(source: Source) -> bool:
    """Other files are searched as logs."""
    return source.name.endswith((".csv", ".tsv")) and _HEADER.search(source.head_text) is not None


READERS = [
    Reader(
        "nsys-stats",
        "The summaries of `nsys stats`, as text or CSV.",
        _read,
        _recognises,
        finds_inside=_HEADER,
    )
]
