"""Which of a run's files are profiles, and in which formats."""

import posixpath
import re
from collections import defaultdict
from typing import NamedTuple

from profdb.ingest.find.archives import is_archive
from profdb.ingest.find.files import File, with_parents
from profdb.ingest.find.settings import may_give_tags
from profdb.io.source import Source
from profdb.model.errors import ReadError
from profdb.model.graphs import CAPTURE_FOLDER
from profdb.model.problems import Problem
from profdb.readers import registry


class Read(NamedTuple):
    file: File
    # A log can hold several kinds of report.
    formats: tuple[str, ...]
    # The files that the profiler made this one from. It is read only if none of them can be.
    originals: tuple[str, ...] = ()


class Sorted(NamedTuple):
    reads: list[Read]
    archives: list[File]
    problems: list[Problem]


def sort_files(files: list[File], forced: str | None) -> Sorted:
    sources = {file.path: file.source() for file in files}
    originals = defaultdict(list)
    for path, source in sources.items():
        for name in registry.derived_names(source.name):
            originals[posixpath.join(posixpath.dirname(path), name)].append(path)
    originals |= _graph_captures(list(sources))
    found, unknown = Sorted([], [], []), list[tuple[File, ReadError | None]]()
    for file in files:
        source = sources.pop(file.path)
        try:
            if not file.location and not file.fault:
                continue
            if file.path in originals:
                found.reads.append(Read(file, (), tuple(originals[file.path])))
            elif file.fault and file.fault.code != "dangling_link":
                found.reads.append(Read(file, registry.formats_by_name(source)))
            elif not file.fault and not file.archive and is_archive(source, is_alone=len(files) == 1):
                found.archives.append(file)
            elif formats := _formats(source, file, forced, len(files)):
                found.reads.append(Read(file, formats))
            elif not file.size_bytes:
                unknown.append((file, None))
        except ReadError as error:
            unknown.append((file, error))
    _add_lost(found, unknown)
    return found


def _graph_captures(paths: list[str]) -> dict[str, list[str]]:
    """A server's traces of its start-up, each with the traces of steps that it explains."""
    traces = defaultdict(list)
    for path in paths:
        if ".json" in posixpath.basename(path) and not may_give_tags(path):
            traces[posixpath.dirname(path)].append(path)
    return {
        capture: traces[posixpath.dirname(folder)]
        for folder, captures in traces.items()
        if posixpath.basename(folder) == CAPTURE_FOLDER and posixpath.dirname(folder) in traces
        for capture in captures
    }


def is_wanted(start: Source, forced: str | None) -> bool:
    """Whether a file that begins so may be a profile, or give tags."""
    is_message = bool(forced and registry.may_be_message(start.path))
    return registry.may_hold_profile(start) or is_message or may_give_tags(start.path)


def name_pattern(path: str) -> str:
    """What the paths of a job's ranks have in common."""
    return re.sub(r"\d+", "0", path)


def _formats(source: Source, file: File, forced: str | None, file_count: int) -> tuple[str, ...]:
    formats = registry.formats_by_name(source) if file.fault else registry.formats_of(source)
    # In a folder, --reader is for the binary messages that cannot identify themselves.
    if forced and (
        file_count == 1 or (not formats and not file.fault and registry.may_be_message(file.path))
    ):
        return (forced,)
    return formats


def _add_lost(found: Sorted, unknown: list[tuple[File, ReadError | None]]) -> None:
    """A file with nothing to recognise is taken for a profile if it is named like one beside it."""
    like = {name_pattern(path): read.formats for read in found.reads for path in with_parents(read.file.path)}
    for file, error in unknown:
        if formats := like.get(name_pattern(file.path)):
            found.reads.append(Read(file, formats))
        elif error:
            found.problems.append(Problem(file.path, "warning", "unreadable", str(error)))
    found.reads.sort(key=lambda read: read.file.path)
