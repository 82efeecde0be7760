"""What a format's module tells the registry."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from profdb.io.source import Source
from profdb.model.errors import ReadError
from profdb.model.profile import Profile


@dataclass(frozen=True)
class Reader:
    name: str
    # What the format is, for `profdb formats`.
    description: str
    read: Callable[[Source], Iterable[Profile]]
    # Judges by content, and reads little.
    recognises: Callable[[Source], object] = lambda _: False
    # A file that no reader recognises still belongs to this one if its name matches.
    file_names: str | None = None
    # Shows the format anywhere inside a log that nothing else has claimed.
    finds_inside: re.Pattern[str] | None = None
    # Where an empty file means that data was lost.
    when_empty: ReadError | None = None
    # The names of files that belong to a file with the given name. Only its own reader gets them, as companions.
    derived_names: Callable[[str], Iterable[str]] = lambda _: ()
    # Whether a running job appends to such a file, so that it may change while it is read.
    may_grow: bool = False

    def claims_name(self, name: str) -> bool:
        return self.file_names is not None and re.search(self.file_names, name, re.IGNORECASE) is not None
