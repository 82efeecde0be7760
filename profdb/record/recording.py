"""Profiling an unchanged training command, and storing each result as soon as every rank has written it."""

import os
import shutil
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files
from itertools import count
from pathlib import Path

from profdb.capture.folder import progress
from profdb.capture.folder.files import STEPS_SUFFIX, logged_steps, rank_file, write_whole
from profdb.capture.folder.progress import NOTES, Progress, all_progress
from profdb.capture.messages import reported
from profdb.capture.plan import VARIABLE, Plan
from profdb.capture.tags.context import with_launch_context
from profdb.ingest.request import IngestError, Outcome
from profdb.model.errors import ProfdbError
from profdb.record.command import running

_POLL_SECONDS = 0.5
# After the first window. A job can have a thousand ranks, and run for weeks.
_LATER_POLL_SECONDS = 3
# How often the run is stored again just for its step log.
_REFRESH_SECONDS = 600
_MOST_STEP_TIMES = 100_000
_PS_PER_NS = 1000
# For ranks that are still writing when the process that started them ends.
_GRACE_SECONDS = 120

Say = Callable[[str], None]
# Takes the folder, and whether it is stored for the first time.
StoreFolder = Callable[[Path, bool], list[Outcome]]


@dataclass
class Recording:
    # The command's exit status, or minus the signal that ended it.
    status: int
    # None if nothing was profiled, or the store failed.
    outcome: Outcome | None
    # Of rank 0's steps after the warm-up that no profiler disturbed. A long job gives its latest.
    step_times_ps: list[int]


def new_name(run: str | None, stored: Container[str], replace: bool) -> str:
    """Checked before the training, which can take days."""
    if run is None:
        moment = datetime.now(UTC).strftime("%Y%m%d-%H%M%S")
        names = (f"{moment}-{number}" if number > 1 else moment for number in count(1))
        return next(name for name in names if name not in stored)
    if not run.strip():
        raise ProfdbError("A run's name cannot be empty.")
    if run in stored and not replace:
        raise ProfdbError(f"There is a run named {run} already. Choose another name, or add --replace.")
    return run


def record(
    command: list[str],
    plan: Plan,
    keep: str | os.PathLike[str] | None,
    environment: Mapping[str, str] | None,
    store: StoreFolder,
    say: Say,
) -> Recording:
    if not command:
        raise ProfdbError("Give the command that trains, as in `profdb record -- python train.py`.")
    try:
        plan = with_launch_context(plan.checked(), command, {})
    except ValueError as error:
        raise ProfdbError(str(error)) from None
    folder = new_folder(keep)
    plan = plan._replace(folder=os.fspath(folder))
    keeper = _Keeper(plan, store, say)
    try:
        write_whole(folder / NOTES / progress.PLAN_NOTE, plan._asdict())
        hooked = with_hook(os.environ if environment is None else environment, folder)
        with running(command, hooked, lambda: _ask_for_window(folder)) as process:
            while not _has_ended(process, _LATER_POLL_SECONDS if keeper.is_saved else _POLL_SECONDS):
                keeper.catch_up()
            wait_for_ranks(folder)
            progress.adopt_evaluation(folder)
            keeper.finish(process.returncode)
        return Recording(process.returncode, keeper.outcome, step_times_ps(plan, _MOST_STEP_TIMES))
    finally:
        if keeper.is_saved and not keeper.is_stored:
            say(f"The profile is kept in {folder}, for `profdb ingest`.")
        else:
            shutil.rmtree(folder if keep is None else folder / NOTES, ignore_errors=True)


class _Keeper:
    """Stores the run when its first window is written, and again as later windows and more steps arrive."""

    def __init__(self, plan: Plan, store: StoreFolder, say: Say) -> None:
        self._plan, self._folder, self._store, self._say = plan, Path(plan.folder), store, say
        self.outcome: Outcome | None = None
        # Whether a profile is written, and whether the latest try to store it succeeded.
        self.is_saved = self.is_stored = False
        self._said: set[str] = set()
        self._windows: set[str] = set()
        self._stored_at = 0.0

    def catch_up(self) -> None:
        processes = all_progress(self._folder)
        if progress.is_settled(processes):
            windows = set.intersection(*(set(each.later_windows) for each in progress.ranks_of(processes)))
            is_stale = time.monotonic() - self._stored_at > _REFRESH_SECONDS
            if not self.is_saved or windows != self._windows or is_stale:
                self._windows = windows
                self._keep(processes, None)

    def finish(self, status: int) -> None:
        self._keep(all_progress(self._folder), status)

    def _keep(self, processes: list[Progress], status: int | None) -> None:
        if not self.is_saved:
            self._say_new(shortfalls(processes, self._plan, status))
        self.is_saved = any(each.steps_saved for each in processes)
        if self.is_saved:
            self._stored_at = time.monotonic()
            self._store_folder()
            self._say_new([telling for each in processes for telling in each.later_windows.values()])

    def _store_folder(self) -> None:
        is_first = self.outcome is None or self.outcome.status == "refused"
        self.is_stored = False
        try:
            outcome = self._store(self._folder, is_first)[0]
        except IngestError as error:
            outcome = error.outcomes[0]
        except (ProfdbError, OSError) as error:
            self._say_new([str(error)])
            return
        self.is_stored = not outcome.failed
        self._say_new(outcome.messages)
        if is_first:
            self.outcome = outcome
            if outcome.status != "refused":
                self._say(f"{outcome.run}: {outcome.status} ({outcome.detail})")

    def _say_new(self, messages: list[str]) -> None:
        for message in messages:
            if message not in self._said:
                self._said.add(message)
                self._say(message)


def new_folder(keep: str | os.PathLike[str] | None) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="profdb-") if keep is None else keep).absolute()
    if folder.is_dir() and any(folder.iterdir()):
        raise ProfdbError(f"{keep} is not empty, and its files would join the run. Choose a new folder.")
    (folder / NOTES).mkdir(parents=True)
    return folder


def with_hook(environment: Mapping[str, str], folder: Path) -> dict[str, str]:
    paths = filter(None, (str(files("profdb") / "capture" / "startup"), environment.get("PYTHONPATH")))
    return {**environment, "PYTHONPATH": os.pathsep.join(paths), VARIABLE: os.fspath(folder)}


def _ask_for_window(folder: Path) -> None:
    with reported("The signal asks for no window"):
        (folder / NOTES / progress.SIGNAL_NOTE).touch()


def _has_ended(process: subprocess.Popen[bytes], seconds: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None


def wait_for_ranks(folder: Path) -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    while time.monotonic() < deadline and any(map(_is_profiling, all_progress(folder))):
        time.sleep(_POLL_SECONDS)


def _is_profiling(process: Progress) -> bool:
    with suppress(OSError):
        # Signal 0 only asks whether the process exists.
        os.kill(process.pid, 0)
        return process.rank is not None and not process.is_settled
    return False


def shortfalls(processes: list[Progress], plan: Plan, status: int | None) -> list[str]:
    if status and not any(each.steps_seen for each in processes):
        return ["Nothing was profiled: the command failed before its first training step."]
    if not progress.is_claimed(Path(plan.folder), progress.PYTHON_NOTE):
        return [
            "Nothing was profiled: no Python loaded the hook, which comes through PYTHONPATH. The command must not "
            "reset that, use `python -I` or `-E`, or start a container. Python must be 3.9 or later."
        ]
    if not processes and not progress.is_claimed(Path(plan.folder), progress.FRAMEWORK_NOTE):
        return ["Nothing was profiled: the command imported neither PyTorch, JAX nor TensorFlow."]
    ranks = [each for each in processes if each.rank is not None]
    telling = ranks or [max(processes, key=lambda each: each.steps_seen, default=Progress(0))]
    by_message: dict[str | None, list[int]] = {}
    for each in telling:
        by_message.setdefault(progress.shortfall(each, plan), []).append(each.rank or 0)
    return [
        message if len(by_message) == 1 else f"Rank {', '.join(map(str, sorted(own)))}: {message}"
        for message, own in by_message.items()
        if message
    ]


def step_times_ps(plan: Plan, most: int | None = None) -> list[int]:
    log = rank_file(Path(plan.folder), 0, STEPS_SUFFIX)
    steps = logged_steps(log) if log.exists() else ()
    plain = (
        each.duration_ns * _PS_PER_NS for each in steps if each.step >= plan.skip and not each.profiler_on
    )
    return list(deque(plain, most))
