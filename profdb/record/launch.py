"""One start of a command for an experiment: with its output set aside, and always ended."""

import json
import os
import resource
import select
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from profdb.capture.folder import progress
from profdb.capture.folder.files import WINDOW_SUFFIX, write_whole
from profdb.capture.folder.progress import NOTES
from profdb.capture.plan import Plan
from profdb.capture.steps.turns import GO_PIPE, UNKNOWN, WAITING_PIPE
from profdb.model.errors import ProfdbError
from profdb.model.profile import PS_PER_NS
from profdb.record.command import cannot_run
from profdb.record.recording import new_folder, shortfalls, step_times_ps, wait_for_ranks, with_hook

_POLL_SECONDS = 0.05
# For a process to end by itself, and again after SIGTERM.
_ENDING_SECONDS = 10
# The part of the machine's memory that two sides may take together.
_MEMORY_SHARE = 0.7
_SHOWN_LINES, _SHOWN_BYTES = 8, 2000


class Command(NamedTuple):
    words: list[str]
    # What messages call it.
    label: str
    cwd: Path
    environment: Mapping[str, str]


class DoesNotRun(ProfdbError):
    """The command failed, or took no steps."""


class Launch:
    def __init__(self, command: Command, plan: Plan, cleanup: ExitStack) -> None:
        self._command, self.folder = command, new_folder(None)
        cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
        self._plan = plan._replace(folder=os.fspath(self.folder))
        self._notes = self.folder / NOTES
        write_whole(self._notes / progress.PLAN_NOTE, self._plan._asdict())
        self._waiting, self._go = (
            cleanup.enter_context(open(_new_pipe(self._notes / name), "r+b", buffering=0))  # noqa: SIM115, PTH123
            for name in (WAITING_PIPE, GO_PIPE)
        )
        self._output = cleanup.enter_context((self._notes / "output").open("a+b"))
        try:
            self._process = subprocess.Popen(
                command.words,
                cwd=command.cwd,
                env=with_hook(command.environment, self.folder) | {"PWD": os.fspath(command.cwd)},
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=subprocess.STDOUT,
                process_group=0,
            )
        except OSError as error:
            raise DoesNotRun(f"{command.label} does not run. {cannot_run(command.words, error)}") from error
        # A launcher may give the training a group of its own.
        self._groups = {self._process.pid}
        self._net_ns: list[int] = []
        cleanup.callback(self._end)

    def wait_until_paused(self, seconds: float) -> bool:
        """False if it has ended, or takes longer."""
        deadline = time.monotonic() + seconds
        while not select.select([self._waiting], [], [], _POLL_SECONDS)[0]:
            if self._process.poll() is not None or time.monotonic() > deadline:
                return False
        group, net_ns = map(int, self._waiting.read(select.PIPE_BUF).split())
        self._groups.add(group)
        self._net_ns.append(net_ns)
        # Its other threads and its workers must neither get ahead nor disturb the other side.
        self._signal(signal.SIGSTOP)
        return True

    def take_turn(self, seconds: float) -> bool:
        self._signal(signal.SIGCONT)
        self._go.write(b".")
        return self.wait_until_paused(seconds)

    def dismiss(self) -> None:
        """If it waits for a turn, it ends."""
        self._go.close()
        self._signal(signal.SIGCONT)

    def finish(self, seconds: float | None = None) -> None:
        """Raises if the command has failed. One that takes longer to end is left to be killed."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        wait_for_ranks(self.folder)
        progress.adopt_evaluation(self.folder)
        status, processes = self._process.returncode, progress.all_progress(self.folder)
        if status:
            ending = f"status {status}" if status > 0 else f"signal {-status}"
            raise self._failure(f"The command ended with {ending}.")
        if self._plan.steps and not any(each.steps_saved for each in processes):
            raise self._failure(" ".join(shortfalls(processes, self._plan, status)))

    def step_times_ps(self) -> list[int]:
        """Also while it runs, when forward passes are still written aside."""
        aside = os.fspath(progress.evaluation_folder(self.folder))
        return step_times_ps(self._plan) or step_times_ps(self._plan._replace(folder=aside))

    def net_ps(self) -> list[int]:
        """For each whole turn, its time without the waits for a core. Empty if any is unknown."""
        # The first pause ends the warm-up.
        turns = self._net_ns[1:]
        return [] if UNKNOWN in turns else [each * PS_PER_NS for each in turns]

    def step_ends_at(self) -> str:
        window = min(self.folder.glob(f"*{WINDOW_SUFFIX}"))
        return str(json.loads(window.read_text("utf-8"))["step_ends_at"])

    def ranks(self) -> int:
        return max(each.world_size for each in progress.all_progress(self.folder))

    def has_helpers(self) -> bool:
        return any(each.has_helpers for each in progress.all_progress(self.folder))

    def modules(self) -> dict[str, str]:
        note = self._notes / progress.MODULES_NOTE
        return dict(json.loads(note.read_text("utf-8"))) if note.exists() else {}

    def _failure(self, reason: str) -> DoesNotRun:
        self._output.seek(max(self._output.seek(0, os.SEEK_END) - _SHOWN_BYTES, 0))
        last = self._output.read().decode(errors="replace").splitlines()[-_SHOWN_LINES:]
        opening = f"{self._command.label} does not run. {reason}{' Its last output:' * bool(last)}"
        return DoesNotRun("\n".join([opening, *(f"  {line}" for line in last)]))

    def _signal(self, number: int) -> None:
        for group in self._groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)

    def _end(self) -> None:
        try:
            if self._process.poll() is None:
                self._signal(signal.SIGTERM)
                self._signal(signal.SIGCONT)
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_ENDING_SECONDS)
        finally:
            self._signal(signal.SIGKILL)
            self._process.wait()


@contextmanager
def launched(command: Command, plan: Plan) -> Iterator[Launch]:
    with ExitStack() as cleanup:
        yield Launch(command, plan, cleanup)


def two_fit_in_memory() -> bool:
    """Two processes as large as the largest that has ended so far."""
    largest_bytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return 2 * largest_bytes < _MEMORY_SHARE * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _new_pipe(path: Path) -> Path:
    os.mkfifo(path)
    return path
