"""Deciding, without parsing, what a run needs: nothing, a refusal, or the reading of some files."""

import hashlib
import io
import posixpath
from dataclasses import dataclass, field
from typing import cast

from profdb.ingest.config_tags import config_tags
from profdb.ingest.discover import RunFiles
from profdb.ingest.files import File
from profdb.ingest.request import Outcome, ReadOptions, Request
from profdb.model.errors import ReadError
from profdb.model.problems import Problem
from profdb.model.text import count
from profdb.store.manifest import RunRecord

# Stands for the format of a file that the profiler made from another file of the run.
DERIVED = "derived"
_SOUNDNESS = {"whole": 2, "cut": 1, "unreadable": 0, "gone": 0}


@dataclass
class Plan:
    run: RunFiles
    # The files to read, each with its format. None where the stored rows still hold.
    reads: list[tuple[File, str]] | None = None
    # None where nothing in the run's folder has changed.
    config_tags: dict[str, str] | None = None
    problems: list[Problem] = field(default_factory=list)


def plan_run(run: RunFiles, stored: RunRecord | None, request: Request) -> Plan | Outcome:
    if request.replace:
        stored = None
    if stored and (reason := conflict(stored, run, {file.path: "whole" for file in run.files})):
        return Outcome(run.name, "refused", reason)
    same_options = stored is not None and stored.origin.options_digest == options_digest(request.options)
    if stored and same_options and stored.origin.listing_digest == run.listing_digest:
        return Plan(run)
    reads, problems = _formats(run.files, request.options.reader)
    if not reads:
        return Outcome(run.name, "refused", _nothing_found(run), run.as_typed(run.problems + problems))
    tags, config_problems = config_tags(run.files)
    if stored and same_options and _same_content(stored, [file for file, _ in reads]):
        return Plan(run, None, tags)
    return Plan(run, reads, tags, run.problems + problems + config_problems)


def conflict(stored: RunRecord, run: RunFiles, states: dict[str, str]) -> str | None:
    """Why storing this run would lose data. `states` says how each of its files reads."""
    if stored.origin.paths != run.paths:
        return (
            f"The name is taken by {', '.join(stored.origin.paths)}. "
            "Choose another with --run NAME, or add --replace."
        )
    for source in stored.origin.sources:
        state = states.get(source.path, "gone")
        if _SOUNDNESS[state] < _SOUNDNESS[source.state]:
            fault = "gone" if state == "gone" else "damaged"
            return (
                f"Its stored source {source.path} is now {fault}. The stored run stays; --replace overrides."
            )
    return None


def options_digest(options: ReadOptions) -> str:
    return hashlib.sha256(repr(options).encode()).hexdigest()[:16]


def file_sha256(file: File) -> str:
    with file.open() as raw:
        return hashlib.file_digest(cast(io.BufferedReader, raw), "sha256").hexdigest()


def _formats(files: list[File], forced: str | None) -> tuple[list[tuple[File, str]], list[Problem]]:
    from profdb.readers import registry

    derived = {
        posixpath.join(posixpath.dirname(file.path), name)
        for file in files
        if file.size_bytes
        for name in registry.derived_names(posixpath.basename(file.path))
    }
    reads, problems = [], []
    for file in files:
        try:
            name = (
                DERIVED if file.path in derived else registry.format_of(file.path, file.open, file.size_bytes)
            )
        except ReadError as error:
            problems.append(Problem(file.path, "warning", "unreadable", str(error)))
            continue
        # In a folder, --reader is for the binary messages that cannot identify themselves.
        if forced and (len(files) == 1 or (name is None and registry.may_be_message(file.path))):
            name = forced
        if name:
            reads.append((file, name))
    return reads, problems


def _same_content(stored: RunRecord, files: list[File]) -> bool:
    sources = {source.path: source for source in stored.origin.sources}
    if {file.path: file.size_bytes for file in files} != {path: s.size_bytes for path, s in sources.items()}:
        return False
    try:
        return all(file_sha256(file) == sources[file.path].sha256 for file in files)
    except OSError:
        return False


def _nothing_found(run: RunFiles) -> str:
    where = ", ".join(run.arguments)
    advice = "`profdb formats` lists the formats; name a binary message's with --reader."
    if not run.files:
        return f"{where} is an empty folder."
    if len(run.files) > 1:
        examples = ", ".join(file.path for file in run.files[:3])
        return f"{where} holds {count(len(run.files), 'file')} ({examples}), and none is a profile. {advice}"
    path = posixpath.join(run.root, run.files[0].path)
    if not run.files[0].size_bytes:
        return f"{path} is empty. Was the job stopped before it wrote its profile?"
    return f"{path} is in no format that profdb reads. {advice}"
