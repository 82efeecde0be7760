"""One capture in one process: it hears of steps from the frameworks, and never gets in the training's way."""

from __future__ import annotations

import atexit
import json
import os
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from time import time_ns
from typing import TYPE_CHECKING

from .folder.progress import FRAMEWORK_NOTE, NOTES, PLAN_NOTE, PYTHON_NOTE, Notes, claim
from .frameworks.imports import ImportWatcher
from .messages import cause_of, reported, say, say_once
from .plan import SKIP, VARIABLE, Plan
from .steps.counting import Pacemaker, StepEnd

# Every Python below `profdb record` loads this module, and most of them take no step.
if TYPE_CHECKING:
    from .frameworks.profiler import Profiler
    from .job import Job
    from .lines.sources import Sources
    from .steps.named_function import NamedFunction
    from .windows.watchdog import Watchdog
    from .windows.window import Window

# By the module whose import wakes each. In this order they are asked whether they are in use.
_PROFILERS = {"jax": "jax_profiler", "tensorflow": "tensorflow_profiler", "torch": "pytorch.profiler"}
_FORKED = "the script forked, and a child must not inherit the GPU's profiler."


class Session:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._folder, self._started_ns = plan, Path(plan.folder), time_ns()
        self._profilers: dict[str, Profiler] = {}
        self._lowest_kind = StepEnd.FUNCTION if plan.step_at else StepEnd.FORWARD
        self._pacemaker = Pacemaker()
        self._job: Job | None = None
        # The window of a `with` block, until that turns out to be a loop.
        self._block: Window | None = None
        self._block_obstacle: str | None = None
        self._sources: Sources | None = None
        self._function: NamedFunction | None = None
        self._watchdog: Watchdog | None = None
        self._is_closed = False
        self._failure: str | None = None
        # The threads that are in its own work, which a signal or a hook may interrupt.
        self._busy: set[int] = set()
        self._imports = ImportWatcher(_PROFILERS, self._on_import)
        atexit.register(self.close)
        os.register_at_fork(before=self._before_fork, after_in_child=self._after_fork)

    def step(self) -> None:
        """Mark the end of a step. From the first call on, only these calls count."""
        self._on_own_step(StepEnd.MARK)

    def close(self) -> None:
        """Save the steps that are complete, and take every hook away."""
        if not self._is_closed:
            with self.harmless():
                self._close_job()
            with self.harmless():
                self._unhook()

    @contextmanager
    def harmless(self) -> Iterator[None]:
        thread = threading.get_ident()
        is_outermost = thread not in self._busy
        self._busy.add(thread)
        try:
            yield
            if is_outermost:
                self._mind_the_watchdog()
        except Exception as error:
            self._fail(cause_of(error))
        finally:
            if is_outermost:
                self._busy.discard(thread)

    def counts(self, kind: StepEnd) -> bool:
        return kind >= self._lowest_kind and not self._is_closed

    def on_step(self, profiler: Profiler, kind: StepEnd, source: Hashable) -> None:
        if not self.counts(kind) or self._is_foreign_thread(kind):
            return
        with self.harmless():
            job = self._job if self._job and self._job.kind == kind else self._new_job(kind, profiler)
            if not self._pacemaker.ends_step(source):
                return
            job.complete_turn()
            job.count_step()
            # A block may well call its model twice, but two updates are a loop.
            if job.step >= min(self._plan.skip, SKIP if kind <= StepEnd.BACKWARD else 2):
                self._drop_block()
            job.end_step(is_held=self._block is not None)
            self._after_step(job)
        self._stop_if_due()

    def on_training(self) -> None:
        with self.harmless():
            self._lowest_kind = max(self._lowest_kind, StepEnd.BACKWARD)
            if (
                self._job
                and self._job.kind == StepEnd.FORWARD
                and not self._is_foreign_thread(StepEnd.BACKWARD)
            ):
                self._withdraw_job()

    def on_skipped_update(self) -> None:
        if self._job and self._job.kind == StepEnd.UPDATE:
            self._job.on_skipped_update()

    def on_graphed_step(self) -> None:
        with self.harmless():
            if self._job and not self._is_foreign_thread(self._job.kind):
                self._job.start_over()

    def on_call(self) -> None:
        window = self._window
        if window and window.limits.add_call():
            self._attend()

    def on_other_profiler(self) -> None:
        from .job import OTHER_PROFILER

        with self.harmless():
            self._cut_window(OTHER_PROFILER, may_detach=False)

    def _after_step(self, job: Job) -> None:
        """For `profdb.capture`, which stores the run itself."""

    @property
    def _window(self) -> Window | None:
        return self._block or (self._job.window if self._job else None)

    def _is_foreign_thread(self, kind: StepEnd) -> bool:
        """Only a window's own thread can stop it. And a server may call its model from a new thread each time."""
        if self._window:
            return self._window.thread != threading.get_ident()
        return kind == StepEnd.FORWARD and self._job is not None and self._job.thread != threading.get_ident()

    def _on_import(self, name: str) -> None:
        with self.harmless():
            self._profilers[name] = import_module(f".frameworks.{_PROFILERS[name]}", __package__).PROFILER(
                self
            )
            claim(self._folder, FRAMEWORK_NOTE)
            if self._plan.step_at and not self._function:
                from .steps.named_function import NamedFunction

                on_return = self._profilers[name].uncompiled(lambda: self._on_own_step(StepEnd.FUNCTION))
                self._function = NamedFunction(self._plan.step_at, on_return)

    def _on_own_step(self, kind: StepEnd) -> None:
        """No framework has reported it."""
        profiler = self._job.profiler if self._job else None
        if self.counts(kind):
            with self.harmless():
                profiler = profiler or self._profiler_in_use()
        if profiler and not profiler.is_capturing():
            self.on_step(profiler, kind, kind)

    def _profiler_in_use(self) -> Profiler:
        known = [self._profilers[name] for name in _PROFILERS if name in self._profilers]
        if not known:
            raise RuntimeError("neither PyTorch, JAX nor TensorFlow is imported")
        return next((each for each in known if each.is_in_use()), known[0])

    def _own_sources(self) -> Sources | None:
        from .lines.sources import Sources

        if self._plan.lines and not self._sources:
            self._sources = Sources(self._plan.roots, self._started_ns)
        return self._sources

    def _new_job(self, kind: StepEnd, profiler: Profiler) -> Job:
        from .job import Job

        self._withdraw_job()
        self._lowest_kind, self._pacemaker = kind, Pacemaker()
        self._job = Job(self._plan, kind, profiler, self._own_sources())
        if self._failure:
            self._job.give_up(self._failure)
        return self._job

    def _withdraw_job(self) -> None:
        job, self._job = self._job, None
        if job:
            job.withdraw()

    def _close_job(self) -> None:
        self._is_closed = True
        self._drop_block()
        if self._job:
            self._job.close()

    def _unhook(self) -> None:
        self._is_closed = True
        atexit.unregister(self.close)
        self._imports.close()
        if self._function:
            self._function.close()
        for profiler in self._profilers.values():
            profiler.hooks.close()
        self._mind_the_watchdog()

    def _stop_if_due(self) -> None:
        job, plan = self._job, self._plan
        if job and ((plan.stop and job.is_done) or job.step == plan.stop_after or job.is_out_of_turns):
            if job.kind != StepEnd.FORWARD or job.has_known_steps:
                self.close()
                raise SystemExit(0)
            say_once(
                "The script is not stopped, since a training may follow these forward passes. If none does, name "
                "the function that is a step with --step-at."
            )

    def _drop_block(self, obstacle: str | None = None) -> None:
        block, self._block = self._block, None
        if block:
            self._block_obstacle = obstacle
            block.close()

    def _cut_window(self, obstacle: str, *, may_retake: bool = True, may_detach: bool = True) -> None:
        self._drop_block(obstacle)
        if self._job and self._job.window:
            self._job.cut_window(obstacle, may_retake=may_retake, may_detach=may_detach)

    def _can_interrupt(self) -> bool:
        window = self._window
        return bool(window and window.thread not in self._busy and window.can_stop())

    def _attend(self) -> None:
        """In the middle of a step. If this is a bad moment, it is called again."""
        if self._can_interrupt():
            with self.harmless():
                if self._window and (excess := self._window.limits.excess()):
                    self._cut_window(excess, may_retake=not self._window.limits.is_full())

    def _is_overdue(self) -> bool:
        window = self._window
        return bool(window and window.thread not in self._busy and window.limits.excess())

    def _mind_the_watchdog(self) -> None:
        """It runs while a window is open, and until that is written."""
        if self._window and self._window.thread != threading.get_ident():
            return
        is_terminated = self._watchdog and self._watchdog.is_terminated and not self._is_closed
        if is_terminated and (not self._window or self._window.can_stop()):
            self._close_job()
        if self._window and not self._watchdog:
            from .windows.watchdog import Watchdog

            self._watchdog = Watchdog(self._is_overdue, self._window.profiler.uncompiled(self._attend))
        elif self._watchdog and not self._window:
            watchdog, self._watchdog = self._watchdog, None
            watchdog.close()

    def _fail(self, cause: str) -> None:
        is_first, self._failure = not self._failure, self._failure or f"the profiler failed ({cause})."
        if is_first:
            say(f"Profiling failed, and the training goes on without it ({cause}).")
        else:
            say_once(f"The profiler failed again ({cause}).")
        with reported("The profiler could not be stopped"):
            self._drop_block(self._failure)
        with reported("The profiler could not be stopped"):
            if self._job:
                self._job.give_up(self._failure)
            elif is_first:
                Notes(self._folder).update(obstacle=self._failure)
        with reported("The handlers of signals could not be put back"):
            self._mind_the_watchdog()

    def _before_fork(self) -> None:
        window = self._window
        if window and not window.profiler.can_be_inherited() and self._can_interrupt():
            with self.harmless():
                self._cut_window(_FORKED)

    def _after_fork(self) -> None:
        """A child can be a rank of its own, unless it is a worker of a training that is under way."""
        window, job, watchdog = self._window, self._job, self._watchdog
        self._block = self._job = self._watchdog = None
        self._busy.clear()
        with self.harmless():
            if watchdog:
                watchdog.close_in_child()
            if window:
                window.stop_following()
            for profiler in self._profilers.values():
                profiler.after_fork()
            if job:
                job.close_in_child()
        if job and job.kind != StepEnd.FORWARD:
            self._is_closed = True


def capture_for_record() -> None:
    # A process can outlive the command, and the plan is then gone.
    path = Path(os.environ.get(VARIABLE, ""), NOTES, PLAN_NOTE)
    if VARIABLE in os.environ and path.is_file():
        plan = Plan(**json.loads(path.read_text("utf-8")))
        claim(Path(plan.folder), PYTHON_NOTE)
        Session(plan)
