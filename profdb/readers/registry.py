"""Every reader: the modules of this package that have `READERS`, and installed entry points."""

import pkgutil
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import PurePosixPath
from typing import BinaryIO

import profdb.readers as package
from profdb.model import limits
from profdb.model.errors import ProfdbError, ReadError
from profdb.model.profile import Profile
from profdb.readers.shared.reader import Reader
from profdb.readers.shared.source import HEAD_BYTES, Source

# Data sets and source code can be large, and hold no report.
_NOT_LOGS = (".json", ".jsonl", ".csv", ".tsv", ".py", ".ipynb", ".html", ".js", ".xml", ".pbtxt", ".md")
_MESSAGES = ("", ".pb", ".binpb", ".proto", ".trace")


@cache
def all_readers() -> dict[str, Reader]:
    """In the order in which they are asked. Those that search through any text come last."""
    modules = [
        import_module(each.name) for each in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    ]
    own = [reader for module in modules for reader in getattr(module, "READERS", ())]
    by_name = {reader.name: reader for reader in (*own, *_installed())}
    return dict(sorted(by_name.items(), key=lambda item: (item[1].finds_inside is not None, item[1] in own)))


def _installed() -> Iterator[Reader]:
    for entry in entry_points(group=package.ENTRY_POINTS):
        try:
            yield from entry.load()
        except Exception as error:
            raise ProfdbError(
                f"The reader plug-in {entry.value} cannot be loaded ({error}). Mend or uninstall it."
            ) from error


def format_of(path: str, open_raw: Callable[[], BinaryIO], size_bytes: int) -> str | None:
    """By content, else by name, else by a search through a log."""
    source = Source(path, open_raw, size_bytes)
    named = next((reader.name for reader in all_readers().values() if reader.claims_name(source.name)), None)
    try:
        recognised = next(
            (reader.name for reader in all_readers().values() if reader.recognises(source)), None
        )
        return recognised or named or _found_inside(source)
    except ReadError as error:
        if named or error.code == "too_large":
            return named
        raise


def read(name: str, source: Source) -> Iterator[Profile]:
    reader = all_readers()[name]
    if not source.head:
        raise reader.when_empty or ReadError("is empty.", "empty")
    yield from reader.read(source)


def derived_names(name: str) -> list[str]:
    return [derived for reader in all_readers().values() for derived in reader.derived_names(name)]


def may_be_message(path: str) -> bool:
    return PurePosixPath(path).suffix in _MESSAGES


def _found_inside(source: Source) -> str | None:
    if len(source.head) < HEAD_BYTES or not source.head_text or source.name.endswith(_NOT_LOGS):
        return None
    searched, tail = 0, ""
    for block in source.text_blocks():
        text = tail + block
        for reader in all_readers().values():
            if reader.finds_inside and reader.finds_inside.search(text):
                return reader.name
        if (searched := searched + len(block)) > limits.SEARCHED_LOG_BYTES:
            break
        tail = block[-1000:]
    return None
