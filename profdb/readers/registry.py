"""Every reader: the modules of this package that have `READERS`, and installed entry points."""

import pkgutil
import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import PurePosixPath

import profdb.readers as package
from profdb.io.source import HEAD_BYTES, Source, too_large
from profdb.model import limits
from profdb.model.errors import ProfdbError, ReadError
from profdb.model.profile import Profile
from profdb.readers.recording.window import window_of
from profdb.readers.shared.reader import Reader

# Data sets, source code and binary messages can be large, and hold no report.
_NOT_LOGS = (
    *(".json", ".jsonl", ".csv", ".tsv", ".xml", ".pbtxt", ".pb"),
    *(".py", ".ipynb", ".html", ".js", ".md"),
)
_DOCUMENT = re.compile(r'\s*(\{\s*"|\[\s*\{|\w+:? *\{)')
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


def formats_of(source: Source) -> tuple[str, ...]:
    """By content, else by name. A log is also searched to its end, for every kind of report."""
    try:
        first = _recognised(source) or formats_by_name(source)
        return first + tuple(_found_inside(source, first) if _may_be_log(source) else ())
    except ReadError as error:
        if (named := formats_by_name(source)) or error.code == "too_large":
            return named
        raise


def formats_by_name(source: Source) -> tuple[str, ...]:
    return next(((name,) for name, reader in all_readers().items() if reader.claims_name(source.name)), ())


def may_hold_profile(start: Source) -> bool:
    """Judges by the start of a file, where the rest is costly to get."""
    try:
        return bool(formats_by_name(start) or _recognised(start) or _may_be_log(start))
    except ReadError:
        return True


def read(name: str, source: Source) -> Iterator[Profile]:
    reader = all_readers()[name]
    if not source.head:
        raise reader.when_empty or ReadError("is empty.", "empty")
    if source.size_bytes > limits.UNPACKED_BYTES:
        raise too_large(limits.UNPACKED_BYTES)
    completed = window_of(source)
    yield from map(completed, reader.read(source))


def may_grow(formats: tuple[str, ...]) -> bool:
    return any(all_readers()[name].may_grow for name in formats)


def derived_names(name: str) -> list[str]:
    return [derived for reader in all_readers().values() for derived in reader.derived_names(name)]


def may_be_message(path: str) -> bool:
    return PurePosixPath(path).suffix in _MESSAGES


def _recognised(source: Source) -> tuple[str, ...]:
    return next(((name,) for name, reader in all_readers().items() if reader.recognises(source)), ())


def _may_be_log(source: Source) -> bool:
    return bool(source.head_text) and not source.name.endswith(_NOT_LOGS)


def _found_inside(source: Source, known: tuple[str, ...]) -> Iterator[str]:
    # A JSON document or a text message is no log, whatever its name.
    if known and _DOCUMENT.match(source.head_text):
        return
    sought = {
        n: each.finds_inside for n, each in all_readers().items() if each.finds_inside and n not in known
    }
    # No report can be read past an overlong line. Where the file has a format already, the search ends there.
    searched, tail, blocks = 0, "", source.line_blocks() if known else source.text_blocks()
    try:
        for block in blocks if len(source.head) >= HEAD_BYTES else [source.head_text]:
            text = tail + block
            for name in [name for name, pattern in sought.items() if pattern.search(text)]:
                del sought[name]
                known += (name,)
                yield name
            if not sought or (searched := searched + len(block)) > limits.SEARCHED_LOG_BYTES:
                return
            tail = block[-1000:]
    except ReadError:
        # The reader of what was found will meet the fault, and report it.
        if not known:
            raise
