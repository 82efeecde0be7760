"""Deciding, without parsing, what a run needs: nothing, a refusal, or the reading of some files."""

import hashlib
import posixpath
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from profdb import readers
from profdb.ingest.find.discover import RunFiles
from profdb.ingest.find.files import File, failure
from profdb.ingest.request import Outcome, ReadOptions, Request
from profdb.model.errors import ReadError
from profdb.model.problems import Problem
from profdb.model.schema import TIMELINE_TABLES
from profdb.model.text import count
from profdb.store.manifest import Origin, RunRecord, SourceRecord

if TYPE_CHECKING:
    from profdb.ingest.find.formats import Read
    from profdb.ingest.plan.earlier import Earlier

_SOUNDNESS = {"whole": 2, "cut": 1, "unreadable": 0, "gone": 0}


@dataclass
class Plan:
    run: RunFiles
    stored: RunRecord | None
    # No files where the stored rows still hold.
    reads: list["Read"] = field(default_factory=list)
    # None where nothing in the run's folder has changed.
    config_tags: dict[str, str] | None = None
    problems: list[Problem] = field(default_factory=list)
    keeps_events: bool = True
    # Whether it is read only because the readers are newer.
    is_update: bool = False
    # The paths of the files that are as they were stored, where others are not.
    unchanged: set[str] = field(default_factory=set)
    earlier: "Earlier | None" = None

    @property
    def new_reads(self) -> list["Read"]:
        return [read for read in self.reads if not (self.earlier and read.file.path in self.earlier.results)]


@dataclass
class Packed:
    """A run that cannot be planned until some of its files are fetched or unpacked."""

    run: RunFiles
    stored: RunRecord | None
    files: list[File]


class Finished(NamedTuple):
    """A run that is ready to commit. It has no record if its stored rows still hold, or it is refused."""

    outcome: Outcome
    plan: Plan | None = None
    record: RunRecord | None = None


def plan_run(run: RunFiles, stored: RunRecord | None, request: Request) -> Plan | Packed | Outcome:
    if (
        stored
        and not request.replace
        and (stored.origin.paths, stored.origin.listing_digest) == (run.paths, run.listing_digest)
        and _is_current(stored.origin, request.options)
    ):
        return Plan(run, stored)
    from profdb.ingest.find.formats import sort_files

    if encoded := [file for file in run.files if file.is_encoded]:
        return Packed(run, stored, encoded)
    found = sort_files(run.files, request.options.reader)
    if found.archives:
        return Packed(run, stored, found.archives + [read.file for read in found.reads])
    return _plan(run, stored, request, found.reads, found.problems)


def plan_packed(packed: Packed, request: Request, folder: Path) -> Plan | Outcome:
    from profdb.ingest.find.archives import unpack
    from profdb.ingest.find.formats import is_wanted, sort_files

    forced = request.options.reader
    files = {file.path: file.decoded_into(folder) for file in packed.run.files}
    problems = list(packed.run.problems)
    for archive in sort_files(list(files.values()), forced).archives:
        members, findings = unpack(files.pop(archive.path), folder, partial(is_wanted, forced=forced))
        files |= {member.path: member for member in members}
        problems += findings
    run = replace(packed.run, files=[files[path] for path in sorted(files)], problems=problems)
    found = sort_files(run.files, forced)
    return _plan(run, packed.stored, request, found.reads, found.problems)


def conflict(stored: Origin, run: RunFiles, found: list[SourceRecord]) -> str | None:
    """Why storing this run, whose profiles are `found`, would lose data."""
    kept = kept_sources(stored, found)
    is_whole = all(source.path in kept for source in stored.sources if source.state == "whole")
    if stored.paths != run.paths and not (kept and is_whole):
        return (
            f"The name is taken by {', '.join(stored.paths) or 'a run of other files'}. "
            "Choose another with --run NAME, or add --replace."
        )
    states = {file.path: "unreadable" for file in run.files} | {each.path: each.state for each in found}
    for source in stored.sources:
        state = states.get(source.path, "gone")
        if source.path not in kept and _SOUNDNESS[state] < _SOUNDNESS[source.state]:
            fault = "gone" if state == "gone" else "damaged"
            return (
                f"Its stored source {source.path} is now {fault}. The stored run stays; --replace overrides."
            )
    return None


def kept_sources(stored: Origin, found: list[SourceRecord]) -> set[str]:
    """The paths of the stored sources whose content is still there, in whatever place."""
    readable = [each for each in found if each.sha256 and each.state != "unreadable"]
    named = {(posixpath.basename(each.path), each.sha256) for each in readable}
    # Under another name, one file cannot stand for two.
    lacking = Counter(each.sha256 for each in stored.sources) - Counter(each.sha256 for each in readable)
    return {
        source.path
        for source in stored.sources
        if source.sha256 not in lacking or (posixpath.basename(source.path), source.sha256) in named
    }


def options_digest(options: ReadOptions) -> str:
    return hashlib.sha256(f"{options!r}{options.step_pattern or ''}".encode()).hexdigest()[:16]


def reading_digest(options: ReadOptions) -> str:
    """Equal where the same file gives the same rows."""
    return " ".join([options_digest(options), str(readers.VERSION), *readers.plug_in_versions()])


def _is_current(stored: Origin, options: ReadOptions) -> bool:
    """Older readers than those which stored a run have no corrections for it."""
    return (
        stored.options_digest == options_digest(options)
        and stored.reader_version >= readers.VERSION
        and set(readers.plug_in_versions()) <= set(stored.plug_ins)
    )


def _plan(
    run: RunFiles, stored: RunRecord | None, request: Request, reads: list["Read"], problems: list[Problem]
) -> Plan | Outcome:
    from profdb.ingest.find.settings import config_tags

    problems = run.problems + problems
    if not reads:
        is_explained = len(run.files) == 1 and problems
        return Outcome(
            run.name, "refused", "" if is_explained else _nothing_found(run), run.as_typed(problems)
        )
    tags, config_problems = config_tags(run.files)
    plan = Plan(run, stored, reads, tags, problems + config_problems, request.options.events)
    if stored is None or request.replace:
        return plan
    sizes = {source.size_bytes for source in stored.origin.sources}
    found = [_unparsed(read.file, read.file.size_bytes in sizes) for read in reads]
    if reason := conflict(stored.origin, run, found):
        return Outcome(run.name, "refused", reason, run.as_typed(_faults(reads)))
    if _contents(found) != _contents(stored.origin.sources):
        plan.unchanged = {
            path for path, _ in _contents(found).items() & _contents(stored.origin.sources).items()
        }
        return plan
    if _is_current(stored.origin, request.options):
        return Plan(run, stored, [], tags)
    if stored.origin.options_digest == options_digest(request.options):
        plan.is_update = True
        plan.keeps_events = any(table in stored.files for table in TIMELINE_TABLES)
    return plan


def _unparsed(file: File, is_hashed: bool) -> SourceRecord:
    if not file.fault:
        with suppress(ReadError):
            return SourceRecord(file.path, file.size_bytes, file.sha256() if is_hashed else None, "whole")
    return SourceRecord(file.path, file.size_bytes, None, "unreadable")


def _faults(reads: list["Read"]) -> list[Problem]:
    return [failure(read.file.path, read.file.fault) for read in reads if read.file.fault]


def _contents(sources: list[SourceRecord]) -> dict[str, tuple[int, str | None]]:
    return {source.path: (source.size_bytes, source.sha256) for source in sources}


def _nothing_found(run: RunFiles) -> str:
    where = ", ".join(run.arguments)
    advice = "`profdb formats` lists the formats; name a binary message's with --reader."
    if not run.files:
        return f"{where} holds no files: it is empty."
    if len(run.files) > 1:
        examples = ", ".join(file.path for file in run.files[:3])
        return f"{where} holds {count(len(run.files), 'file')} ({examples}), and none is a profile. {advice}"
    path = posixpath.join(run.root, run.files[0].path)
    if run.files[0].fault:
        return f"{path} {run.files[0].fault}"
    if not run.files[0].size_bytes:
        return f"{path} is empty. Was the job stopped before it wrote its profile?"
    return f"{path} is in no format that profdb reads. {advice}"
