"""`profdb.capture`: a session that the script starts itself, and that reports and stores what it wrote."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from .folder.progress import (
    Notes,
    Progress,
    adopt_evaluation,
    all_progress,
    claim,
    is_settled,
    ranks_of,
    shortfall,
    taken,
)
from .messages import say
from .plan import MAX_WINDOWS, SKIP, STEPS, Plan
from .session import Session
from .steps.counting import StepEnd

if TYPE_CHECKING:
    from subprocess import Popen

    from .job import Job
    from .windows.window import Window


class Capture(Session):
    """It ends with its `with` block, with `close()`, or with the process."""

    def __init__(self, plan: Plan, store: str | None) -> None:
        self._store = store
        self._ingesting: Popen[bytes] | None = None
        self._told = Progress(os.getpid())
        super().__init__(plan)

    def __enter__(self) -> Capture:
        """The block may hold no loop, so it is profiled from its start until one shows."""
        from .windows.window import Window

        with self.harmless():
            if self._profilers and self._plan.steps and not self._job and not self._is_closed:
                profiler = self._profiler_in_use()
                if not profiler.is_taken():
                    self._block = Window(profiler, Notes(self._folder).scratch, 0, self._own_sources())
                    self._block.start()
        return self

    def __exit__(self, kind: object, *error: object) -> None:
        with self.harmless():
            if self._block and kind is None:
                self._save_block(self._block)
        self.close()

    def close(self) -> None:
        super().close()
        if self._ingesting:
            self._ingesting.wait()

    def _save_block(self, block: Window) -> None:
        from .job import Job

        block.end_last_step()
        block.stop(detach=True)
        if not self._has_working_children():
            self._withdraw_job()
            self._plan = self._plan._replace(steps=1)
            self._job = Job(self._plan, StepEnd.MARK, block.profiler, None)
            self._job.save_block(block)

    def _has_working_children(self) -> bool:
        return any(each.parent == os.getpid() for each in all_progress(self._folder))

    def _after_step(self, job: Job) -> None:
        progress = job.notes.progress
        if progress is not self._told and progress.is_settled and job.kind != StepEnd.FORWARD:
            self._tell(progress)
            if is_settled(processes := all_progress(self._folder)):
                self._ingest(str(min(len(each.later_windows) for each in ranks_of(processes))))

    def _close_job(self) -> None:
        super()._close_job()
        job = self._job
        if job is None:
            if not self._has_working_children():
                self._tell(Progress(os.getpid(), is_settled=True, obstacle=self._block_obstacle))
            return
        progress, ranks = job.notes.progress, ranks_of(all_progress(job.notes.folder))
        is_last = bool(ranks) and all(each.is_closed for each in ranks)
        if job.kind == StepEnd.FORWARD and is_last and claim(job.notes.folder, "adoption"):
            is_last = adopt_evaluation(self._folder)
            if not is_last:
                progress = progress._replace(steps_saved=0, obstacle=taken(self._plan))
        self._tell(progress)
        if is_last and progress.rank is not None:
            self._ingest("end")

    def _tell(self, progress: Progress) -> None:
        told, self._told = self._told, progress
        if not told.is_settled:
            if not self._failure and (message := shortfall(progress, self._plan)):
                say(message)
            if progress.steps_saved and progress.rank == 0:
                say(f"Wrote the profile to {self._folder}.")
        for name, telling in progress.later_windows.items():
            if name not in told.later_windows and progress.rank == 0:
                say(telling)

    def _ingest(self, occasion: str) -> None:
        """The last rank to get there stores the run, in another process, while the training goes on."""
        import subprocess

        if self._ingesting and self._is_closed:
            self._ingesting.wait()
        is_busy = self._ingesting and self._ingesting.poll() is None
        if (
            self._store
            and self._told.steps_saved
            and not is_busy
            and claim(self._folder, f"ingest-{occasion}")
        ):
            words = ["ingest", self._plan.folder, "--store", self._store, "--jobs", "1"]
            self._ingesting = subprocess.Popen(
                [sys.executable, "-m", "profdb", *words], stdin=subprocess.DEVNULL, stdout=2
            )

    def _after_fork(self) -> None:
        super()._after_fork()
        self._ingesting = None


def capture(
    folder: str | os.PathLike[str],
    *,
    steps: int = STEPS,
    skip: int = SKIP,
    tags: Mapping[str, object] | None = None,
    store: str | os.PathLike[str] | None = None,
    ingest: bool = True,
    step_at: str | None = None,
    every: int | None = None,
    max_windows: int = MAX_WINDOWS,
    lines: bool = True,
) -> Capture:
    """From now on, let `skip` steps pass and profile the next `steps` into `folder`. A plain block is one step.

    Unless `ingest` is false, the folder is then stored as a run of its name. Call it in every rank.
    """
    from .tags.context import with_launch_context

    command = getattr(sys, "orig_argv", ["python", *sys.argv])
    plan = Plan(
        os.path.abspath(folder),  # noqa: PTH100
        steps=steps,
        skip=skip,
        step_at=step_at,
        every=every,
        max_windows=max_windows,
        lines=lines,
    )
    plan = with_launch_context(plan.checked(), [Path(command[0]).name, *command[1:]], tags or {})
    # The script may change its working folder before the run is stored.
    place = os.fspath(store or os.environ.get("PROFDB_STORE") or ".profdb")
    place = place if ":/" in place else os.fspath(Path(place).expanduser().absolute())
    return Capture(plan, place if ingest else None)
