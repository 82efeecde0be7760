"""The table that PyTorch's `key_averages().table()` prints, inside any log."""

import re
from collections.abc import Iterator

from profdb.io.source import Source
from profdb.model.profile import Profile
from profdb.readers.shared.reader import Reader

_HEADER = re.compile(r"Self CPU (?:total )?%[ \t]+Self CPU")


def _read(source: Source) -> Iterator[Profile]:
    from profdb.readers.key_averages.tables import read_tables
    from profdb.readers.key_averages.totals import profiles_of

    return profiles_of(read_tables(source, _HEADER), source)


READERS = [
    Reader(
        "key-averages", "The table of PyTorch's `key_averages()`, in any log.", _read, finds_inside=_HEADER
    )
]
