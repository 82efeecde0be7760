"""One reader for each format, and the order in which they are asked about a file."""

from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import BinaryIO

from profdb.model import limits
from profdb.model.errors import ReadError
from profdb.model.profile import Profile
from profdb.readers import (
    allocation_log,
    chrome,
    memory_snapshot,
    nodetime,
    op_profile,
    step_stats,
    tfprof,
    xspace,
)
from profdb.readers.shared.source import HEAD_BYTES, Source
from profdb.readers.tpu import op_stats, pod, trace

READERS = {
    reader.name: reader
    for reader in (
        xspace.READER,
        chrome.READER,
        memory_snapshot.READER,
        step_stats.READER,
        op_profile.READER,
        op_stats.READER,
        trace.READER,
        pod.TOPOLOGY_READER,
        pod.EMBEDDING_READER,
        allocation_log.READER,
        nodetime.READER,
        tfprof.READER,
    )
}
# Data sets and source code can be large, and hold no report.
_NOT_LOGS = (".json", ".jsonl", ".csv", ".tsv", ".py", ".ipynb", ".html", ".js", ".xml", ".pbtxt", ".md")
_MESSAGES = ("", ".pb", ".binpb", ".proto", ".trace")


def format_of(path: str, open_raw: Callable[[], BinaryIO], size_bytes: int) -> str | None:
    """By content, else by name, else by a search through a log."""
    source = Source(path, open_raw, size_bytes)
    named = next((reader.name for reader in READERS.values() if reader.claims_name(source.name)), None)
    try:
        recognised = next((reader.name for reader in READERS.values() if reader.recognises(source)), None)
        return recognised or named or _found_inside(source)
    except ReadError as error:
        if named or error.code == "too_large":
            return named
        raise


def read(name: str, source: Source) -> Iterator[Profile]:
    reader = READERS[name]
    if not source.head:
        raise reader.when_empty or ReadError("is empty.", "empty")
    yield from reader.read(source)


def derived_names(name: str) -> list[str]:
    return [derived for reader in READERS.values() for derived in reader.derived_names(name)]


def may_be_message(path: str) -> bool:
    return PurePosixPath(path).suffix in _MESSAGES


def _found_inside(source: Source) -> str | None:
    if len(source.head) < HEAD_BYTES or not source.head_text or source.name.endswith(_NOT_LOGS):
        return None
    searched, tail = 0, ""
    for block in source.text_blocks():
        text = tail + block
        for reader in READERS.values():
            if reader.finds_inside and reader.finds_inside.search(text):
                return reader.name
        if (searched := searched + len(block)) > limits.SEARCHED_LOG_BYTES:
            break
        tail = block[-1000:]
    return None
