"""What `ab` and `bisect` share: checking a side out, profiling it into the store, and comparing two profiles."""

import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple, NoReturn

from profdb.capture.plan import Plan
from profdb.capture.tags.context import with_launch_context
from profdb.compare.comparison import Comparison
from profdb.compare.load.runs import loader_for
from profdb.compare.thresholds import Thresholds
from profdb.ingest.request import IngestError
from profdb.model.errors import ProfdbError
from profdb.query.selection import select_runs
from profdb.query.session import Session
from profdb.record.checkouts.checkout import check_out
from profdb.record.checkouts.imports import Stray, stray_modules
from profdb.record.checkouts.repository import Commit, Repository, without_git_places
from profdb.record.launch import Command, DoesNotRun, launched
from profdb.store.manifest import RunRecord
from profdb.store.store import Store


class Contender(NamedTuple):
    command: Command
    # The root of its checkout, and that of the user's working tree. None if it runs in place.
    roots: tuple[Path, Path] | None = None


class Profiled(NamedTuple):
    contender: Contender
    run: str
    step_ends_at: str
    ranks: int
    # Whether it has other Python threads, or child processes.
    has_helpers: bool
    # From its start to its end.
    seconds: float


@dataclass
class Laboratory:
    store: Store
    # Takes a capture's folder, and the run's name.
    ingest: Callable[[Path, str], object]
    plan: Plan
    thresholds: Thresholds
    environment: Mapping[str, str]
    say: Callable[[str], None]
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        try:
            self.plan = self.plan.checked()._replace(max_windows=0)
        except ValueError as error:
            raise ProfdbError(str(error)) from None
        if self.plan.steps < 1:
            raise ProfdbError("Profile at least one step.")

    def stored_runs(self) -> dict[str, RunRecord]:
        with self.store.snapshot() as stored:
            return select_runs(stored)

    def free_names(self, stem: str, *endings: str) -> list[str]:
        """No stored run is ever replaced."""
        taken = self.stored_runs()
        names = ([f"{stem}{number}{ending}" for ending in endings] for number in count(1))
        return next(each for each in names if taken.keys().isdisjoint(each))

    def in_place(self, words: list[str], label: str) -> Contender:
        return Contender(Command(words, label, Path.cwd(), self.environment))

    @contextmanager
    def checked_out(
        self, repository: Repository, commit: Commit | None, words: list[str], label: str
    ) -> Iterator[Contender]:
        """Without a commit, a copy of the working tree."""
        folder = Path(tempfile.mkdtemp(prefix="profdb-")).resolve()
        try:
            root = check_out(repository, commit, folder)
            cwd = root / Path.cwd().relative_to(repository.root)
            yield Contender(
                Command(words, label, cwd, without_git_places(self.environment)), (root, repository.root)
            )
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def profile(self, contender: Contender, run: str) -> Profiled:
        command, started = contender.command, time.monotonic()
        if not command.cwd.is_dir():
            raise DoesNotRun(f"{command.label} does not run. It has no folder {command.cwd.name}.")
        self.say(f"Profiling {command.label}.")
        plan = with_launch_context(
            self.plan._replace(stop=True, notes_modules=True), command.words, {}, command.cwd
        )
        with launched(command, plan) as launch:
            launch.finish()
            seconds = time.monotonic() - started
            if contender.roots:
                self._mind_strays(command.label, stray_modules(launch.modules(), *contender.roots))
            try:
                self.ingest(launch.folder, run)
            except IngestError as error:
                raise DoesNotRun(f"The profile of {command.label} cannot be read. {error}") from error
            return Profiled(
                contender, run, launch.step_ends_at(), launch.ranks(), launch.has_helpers(), seconds
            )

    @contextmanager
    def comparison(self, base: str, new: str) -> Iterator[Comparison]:
        with self.store.snapshot() as stored:
            session = Session(self.store, select_runs(stored, [base, new]))
            yield Comparison(loader_for(session, None), [base], [new], self.thresholds)

    def _mind_strays(self, label: str, strays: list[Stray]) -> None:
        if not strays:
            return
        stray = strays[0]
        said = f"{label} imports the project from outside its own checkout: {stray.path}, in place of its {stray.own}."
        remedy = (
            f"Set PYTHONPATH={stray.search_folder}, as a relative path, and start from the repository's root."
            if stray.search_folder
            else "Name the script by a relative path."
        )
        if stray.is_other_code:
            raise ProfdbError(f"{said} Both sides would run the same code. {remedy}")
        if not self.warnings:
            self.warnings.append(
                f"{said} Those files are equal to its own, so both sides ran the same code there. {remedy}"
            )


@contextmanager
def tidy_on_signals() -> Iterator[None]:
    """By default these end the process at once, which would leave the checkouts and the commands behind."""

    def leave(number: int, _: object) -> NoReturn:
        raise SystemExit(128 + number)

    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGHUP):
            is_main = threading.current_thread() is threading.main_thread()
            if is_main and signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, leave))
        yield
