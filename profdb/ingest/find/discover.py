"""From the arguments of an ingest to runs and their files."""

import hashlib
import os
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from profdb.ingest.find.buckets import is_url
from profdb.ingest.find.files import File, expand, list_files
from profdb.ingest.request import Outcome, Request
from profdb.model.errors import ProfdbError
from profdb.model.problems import Problem
from profdb.model.text import os_cause, storable


@dataclass
class RunFiles:
    name: str
    arguments: list[str]
    # The files' paths start here.
    root: str
    files: list[File] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # Of the files as they were found, with archives still packed.
    listing_digest: str = ""

    @cached_property
    def paths(self) -> list[str]:
        return sorted(map(_canonical, self.arguments))

    def as_typed(self, problems: list[Problem]) -> list[Problem]:
        return [each._replace(path=storable(posixpath.join(self.root, each.path))) for each in problems]


def discover(request: Request, store: Path) -> Iterator[RunFiles | Outcome]:
    arguments: dict[str, str] = {}
    for path in request.paths:
        try:
            arguments |= {_canonical(match): match.rstrip("/") or "/" for match in expand(path)}
        except OSError as error:
            yield Outcome(_name(path), "refused", f"Cannot list {storable(path)}: {os_cause(error)}.")
    groups = [list(arguments.values())] if request.run else [[each] for each in arguments.values()]
    taken: dict[str, str] = {}
    for group in filter(None, groups):
        name = storable(request.run or _name(group[0]))
        if taken.setdefault(name, group[0]) != group[0]:
            reason = f"{taken[name]} and {group[0]} have the same name. Ingest one of them with --run NAME."
            yield Outcome(name, "refused", storable(reason))
            continue
        try:
            yield _listed(name, group, store)
        except ProfdbError as error:
            yield Outcome(name, "refused", storable(str(error)))


def _canonical(argument: str) -> str:
    return argument.rstrip("/") if is_url(argument) else storable(os.path.realpath(argument))


def _absolute(argument: str) -> str:
    # Links stay unresolved: a run is named as the user sees it.
    return argument if is_url(argument) else os.path.normpath(Path(argument).absolute())


def _name(argument: str) -> str:
    return storable(posixpath.basename(_absolute(argument)) or argument)


def _listed(name: str, arguments: list[str], store: Path) -> RunFiles:
    folders, listings = [], []
    for argument in arguments:
        try:
            files, unlisted = list_files(argument, store)
        except OSError as error:
            raise ProfdbError(f"Cannot read {argument}: {os_cause(error)}.") from error
        is_file = files[0].location == argument if is_url(argument) and files else Path(argument).is_file()
        folders.append(posixpath.dirname(argument) if is_file else argument)
        listings.append((files, unlisted))
    run = RunFiles(name, arguments, folders[0])
    prefixes = [""] * len(folders)
    if len(set(folders)) > 1:
        whole = [f"{_absolute(folder)}/" for folder in folders]
        run.root = "".join(os.path.commonprefix(whole).rpartition("/")[:2])  # noqa: RUF071
        prefixes = [storable(folder.removeprefix(run.root)) for folder in whole]
    by_path: dict[str, File] = {}
    for prefix, (files, unlisted) in zip(prefixes, listings, strict=True):
        by_path |= {prefix + file.path: file._replace(path=prefix + file.path) for file in files}
        for folder, cause in unlisted.items():
            run.problems.append(
                Problem(prefix + folder, "error", "unreadable", f"cannot be listed: {cause}.")
            )
    run.files = [by_path[path] for path in sorted(by_path)]
    listing = [(file.path, file.revision) for file in run.files]
    run.listing_digest = hashlib.sha256(repr(listing).encode()).hexdigest()[:32]
    return run
