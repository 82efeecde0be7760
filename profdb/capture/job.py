"""The steps of one job in one process: each is logged, and some are profiled."""

from __future__ import annotations

import os
import threading
from pathlib import Path
from time import perf_counter_ns

from .folder.files import CONTEXT_FILE, LATER_WINDOWS, STEPS_SUFFIX, StepLog, rank_file, write_whole
from .folder.progress import MODULES_NOTE, NOTES, Notes, claim, evaluation_folder, is_claimed, taken
from .frameworks.profiler import Profiler
from .lines.own_code import imported_modules
from .lines.sources import Sources
from .plan import Plan
from .steps.counting import StepEnd
from .steps.turns import Turns, has_helpers
from .tags.context import training_context
from .windows.later import WARM_UP_STEPS, LaterWindows, Request
from .windows.window import Window

START, BLOCK = "start", "block"
OTHER_PROFILER = (
    "the script runs a profiler of its own. Turn that off, or store its files with `profdb ingest`."
)
# The first window stands for the run, so it is taken again if it was cut short or had unusual steps.
_ATTEMPTS = 4


class Job:
    def __init__(self, plan: Plan, kind: StepEnd, profiler: Profiler, sources: Sources | None) -> None:
        self.kind, self.profiler = kind, profiler
        self._plan, self._sources = plan, sources
        self.notes = Notes(
            evaluation_folder(Path(plan.folder)) if kind == StepEnd.FORWARD else Path(plan.folder)
        )
        self.thread = threading.get_ident()
        # Steps that have ended, which is also the number of the one under way.
        self.step = 0
        self.window: Window | None = None
        self._step_start_ns = self._duration_ns = 0
        self._was_profiled = False
        self._log: StepLog | None = None
        self._later: LaterWindows | None = None
        self._is_profiling = plan.steps > 0
        # What the open or the next window is for. The first stays here until it is settled.
        self._request: Request | None = Request(plan.skip, START)
        self._attempts = 0
        # The step as whose start the ranks decide whether to take the first window again.
        self._verdict_step: int | None = None
        # Unusual steps count for less, so that the best attempt is the one that stays.
        self._saved_worth = 0.0
        self._skipped_steps: set[int] = set()
        self._turns: Turns | None = None
        self.is_out_of_turns = False

    @property
    def is_done(self) -> bool:
        """Whether the first window is over, or would be if profiling had worked."""
        return self._is_first_over and self.step >= self._plan.skip + self._plan.steps

    @property
    def has_known_steps(self) -> bool:
        """Whether an earlier recording has shown that no steps of another kind follow these."""
        return self.kind.name.lower() == self._plan.step_ends_at

    def complete_turn(self) -> None:
        """Before `count_step`. Calls return before their work is done, and a turn must hold the work of its steps."""
        edges = (self._plan.skip, self._plan.stop_after)
        if self.has_known_steps and (self.step + 1 in edges or self._ends_turn(self.step + 1)):
            self.profiler.wait_for_devices()

    def count_step(self) -> None:
        """Nothing here can fail, so that a job stops where it was told to even if profiling has failed."""
        now_ns = perf_counter_ns()
        self._duration_ns, self._step_start_ns = now_ns - self._step_start_ns, now_ns
        self.step += 1

    def end_step(self, is_held: bool) -> None:
        """After `count_step`. While it `is_held`, a block has the profiler."""
        if self.step == min(2, self._plan.skip):
            self._join()
        elif self.step == 1:
            self.notes.update(steps_seen=1)
        if self._log and self.step > 1:
            self._log.add(self.step - 1, self._duration_ns, self._was_profiled)
        if self._later and not self._was_profiled and self.step > self._plan.skip:
            self._later.add_plain_step(self._duration_ns)
        had_window = self.window is not None
        if self._is_profiling and self._later and not is_held:
            self._profile(self._later)
        self._was_profiled = is_held or self.window is not None
        if had_window or self._was_profiled:
            # Starting, stopping and writing are no part of a step.
            self._step_start_ns = perf_counter_ns()
        if self._log and self.has_known_steps and self._ends_turn(self.step):
            self._turns = self._turns or Turns(Path(self._plan.folder))
            self.is_out_of_turns = not self._turns.wait()
            self._step_start_ns = perf_counter_ns()

    def on_skipped_update(self) -> None:
        """Such a step lacks the optimizer's work, and the next may be the one that makes its state."""
        if self.window and not self._is_first_over:
            self._skipped_steps |= {self.step, self.step + 1}

    def start_over(self) -> None:
        """The steps so far were a warm-up. A first window that is saved stays until another replaces it."""
        if self._is_profiling:
            self._drop_window()
            self._request = Request(max(self._plan.skip, self.step + 1 + WARM_UP_STEPS), START)
            self._attempts, self._verdict_step, self._saved_worth = 0, None, 0
            self.notes.update(is_settled=False)

    def cut_window(self, obstacle: str, *, may_retake: bool = True, may_detach: bool = True) -> None:
        """In the middle of a step. The steps that are complete are kept."""
        is_retaken = self._ask_to_retake() if may_retake else False
        self._finish_window(obstacle, detach=may_detach and not is_retaken)
        if self._verdict_step and self.notes.progress.world_size == 1:
            self._verdict_step = self.step + 1

    def give_up(self, obstacle: str) -> None:
        """Profile no more. The steps are still logged."""
        self._is_profiling = False
        try:
            self._drop_window()
        finally:
            if not self.notes.progress.is_settled:
                self.notes.update(steps_seen=self.step, is_settled=True, obstacle=obstacle)

    def close(self) -> None:
        if self.window:
            self._finish_window(None, detach=False)
        self._close_log()
        if self._plan.notes_modules and self.notes.progress.rank == 0:
            files = {name: os.path.realpath(path) for name, path in imported_modules()}
            write_whole(self.notes.folder / NOTES / MODULES_NOTE, files)
        if self._plan.steps and not self.notes.progress.steps_saved:
            self.notes.release_rank()
        self.notes.update(steps_seen=self.step, is_settled=True, is_closed=True, has_helpers=has_helpers())

    def withdraw(self) -> None:
        """Steps of another kind take the place of these."""
        self._drop_window()
        self._close_log()
        if (rank := self.notes.progress.rank) is not None:
            for folder in (self.notes.folder, *self.notes.folder.glob(f"{LATER_WINDOWS}/*")):
                for path in folder.glob(rank_file(folder, rank, ".*").name):
                    path.unlink()
        self.notes.withdraw()

    def close_in_child(self) -> None:
        self._close_log()

    def save_block(self, window: Window) -> None:
        """A block without a loop is one step."""
        self.step = 1
        if self._claim_rank():
            self._save_first(window, BLOCK)
            self.notes.update(steps_saved=1)

    @property
    def _is_first_over(self) -> bool:
        return not self._is_profiling or self.notes.progress.is_settled

    def _ends_turn(self, steps: int) -> bool:
        """The warm-up counts as the first turn."""
        turn_steps, timed_steps = self._plan.turn_steps, steps - self._plan.skip
        return turn_steps is not None and timed_steps >= 0 and timed_steps % turn_steps == 0

    def _claim_rank(self) -> bool:
        if self.notes.claim_rank(*self.profiler.rank_and_world_size()):
            return True
        self.give_up(taken(self._plan))
        return False

    def _join(self) -> None:
        """As late as can be, since a launcher may try a step before it starts the ranks."""
        self.notes.update(steps_seen=self.step)
        if self._claim_rank():
            folder, rank = self.notes.folder, self.notes.progress.rank or 0
            self._log = StepLog(rank_file(folder, rank, STEPS_SUFFIX))
            self._later = LaterWindows(self._plan, folder, rank, self.notes.progress.world_size)

    def _close_log(self) -> None:
        if self._log:
            self._log.close()

    def _profile(self, later: LaterWindows) -> None:
        if self.window:
            self._cross_step(self.window)
        if self._verdict_step == self.step:
            self._judge_first()
        if self.window or self._verdict_step:
            return
        self._request = self._request or later.due(self.step)
        if self._request and self.step + WARM_UP_STEPS >= self._request.first_step:
            self._open_window(self._request)

    def _open_window(self, request: Request) -> None:
        if self.profiler.is_taken():
            self._request = request._replace(first_step=self.step + 1 + WARM_UP_STEPS)
            if not self._is_first_over and not self.notes.progress.obstacle:
                self.notes.update(obstacle=OTHER_PROFILER)
            return
        first_step = max(request.first_step, self.step)
        self.window = Window(self.profiler, self.notes.scratch, first_step, self._sources)
        if not self._is_first_over:
            self._attempts += 1
            self._verdict_step = first_step + self._plan.steps
        if first_step == self.step:
            self.window.start()

    def _cross_step(self, window: Window) -> None:
        if self.step == window.first_step:
            window.limits.end_warm_up()
            window.start()
        elif self.step < window.first_step + self._plan.steps:
            window.next_step()
        else:
            window.end_last_step()
            if self._skipped_steps:
                self._ask_to_retake()
            self._finish_window(None, detach=not self._is_retaken() and not self._plan.stop)

    def _finish_window(self, obstacle: str | None, detach: bool) -> None:
        window, request = self.window, self._request
        assert window and request
        window.stop(detach)
        if self._is_first_over:
            self._request = None
            self._save_later(window, request)
        else:
            worth = window.steps - len(self._skipped_steps) / (self._plan.steps + 3)
            # Ranks cannot tell how well the others did, and must all keep the same attempt.
            if window.steps and (worth > self._saved_worth or self.notes.progress.world_size > 1):
                self._save_first(window, START)
                self._saved_worth = worth
                self.notes.update(steps_seen=self.step, steps_saved=window.steps, obstacle=obstacle)
            elif obstacle and not self.notes.progress.steps_saved:
                self.notes.update(steps_seen=self.step, obstacle=obstacle)
        self._drop_window()

    def _drop_window(self) -> None:
        window, self.window = self.window, None
        self._skipped_steps.clear()
        if window:
            window.close()

    def _save_first(self, window: Window, reason: str) -> None:
        folder, rank = self.notes.folder, self.notes.progress.rank or 0
        window.save(folder, rank, {"reason": reason, "step_ends_at": self.kind.name.lower()})
        if rank == 0 or not (folder / CONTEXT_FILE).exists():
            write_whole(folder / CONTEXT_FILE, training_context(self.profiler.context) | self._plan.context)

    def _save_later(self, window: Window, request: Request) -> None:
        if window.steps:
            progress, name = self.notes.progress, str(request.first_step)
            facts = {"reason": request.reason, "step_ends_at": self.kind.name.lower()}
            window.save(self.notes.folder / LATER_WINDOWS / name, progress.rank or 0, facts)
            self.notes.update(later_windows=progress.later_windows | {name: request.telling})

    def _ask_to_retake(self) -> bool:
        """One rank's trouble has them all take the window again, so that they still have the same steps."""
        if not self._is_first_over and self._attempts < _ATTEMPTS:
            claim(self.notes.folder, self._retake_note)
        return self._is_retaken()

    def _is_retaken(self) -> bool:
        return not self._is_first_over and is_claimed(self.notes.folder, self._retake_note)

    @property
    def _retake_note(self) -> str:
        assert self._request
        return f"retake-{self.kind.name}-{self._request.first_step}"

    def _judge_first(self) -> None:
        is_retaken, self._verdict_step = self._is_retaken(), None
        self._request = Request(self.step + WARM_UP_STEPS, START) if is_retaken else None
        if not is_retaken:
            self.notes.update(steps_seen=self.step, is_settled=True)
