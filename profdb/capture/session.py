"""One capture in one process: count steps, profile some of them, and never get in the training's way."""

from __future__ import annotations

import atexit
import json
import os
import shutil
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .imports import ImportWatcher
from .plan import CONTEXT_FILE, VARIABLE, Plan
from .progress import NOTES, Progress, claim, write_whole

if TYPE_CHECKING:
    from .profiler import Profiler

# By the module whose import wakes each. In this order they are asked whether they are in use.
_PROFILERS = {"jax": ".jax_profiler", "tensorflow": ".tensorflow_profiler", "torch": ".torch_profiler"}
_OTHER_PROFILER = (
    "the script runs a profiler of its own. Turn that off, or store its files with `profdb ingest`."
)


class Session:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._folder = plan, Path(plan.folder)
        self._progress = Progress(os.getpid())
        self._profilers: dict[str, Profiler] = {}
        self._updates: Counter[object] = Counter()
        self._is_stepped_by_hand = self._has_failed = False
        # The profiler that reported an update, and the one that is prepared or running.
        self._updated: Profiler | None = None
        self._running: Profiler | None = None
        self._first_step = plan.skip
        self._thread = threading.get_ident()
        self._name = os.urandom(8).hex()
        self._imports = ImportWatcher(_PROFILERS, self._on_import)
        atexit.register(self.close)
        os.register_at_fork(after_in_child=self._after_fork)

    def step(self) -> None:
        """Mark the end of a step. From the first call on, only these calls count."""
        with self._harmless():
            if not self._is_stepped_by_hand and not self._progress.is_over:
                self._is_stepped_by_hand = True
                self._abandon()
                self._first_step = self._plan.skip
                self._progress = self._progress._replace(steps_seen=0)
            self._advance(self._updated)

    def close(self) -> None:
        """Save the steps that are complete, and take every hook away."""
        atexit.unregister(self.close)
        self._imports.close()
        with self._harmless():
            if self._progress.steps_seen and not self._progress.is_over:
                self._finish()
        for profiler in self._profilers.values():
            profiler.hooks.close()

    def on_update(self, profiler: Profiler, find_updater: Callable[[], object]) -> None:
        if self._is_stepped_by_hand or (self._progress.is_over and not self._plan.stop):
            return
        with self._harmless():
            if (updater := find_updater()) is None:
                return
            self._updated = profiler
            self._updates[updater] += 1
            # Several optimizers can share a step, so the busiest one counts.
            if self._updates[updater] > self._progress.steps_seen:
                self._advance(profiler)

    def on_other_profiler(self) -> None:
        with self._harmless():
            if self._running and self._complete_steps():
                self._finish(_OTHER_PROFILER)
            elif self._running:
                self._abandon()
                self._postpone()

    def on_too_many_events(self) -> None:
        with self._harmless():
            if self._complete_steps() and self._thread == threading.get_ident():
                self._finish("more would have made the profile too large.")

    def _on_import(self, name: str) -> None:
        with self._harmless():
            self._profilers[name] = import_module(_PROFILERS[name], __package__).PROFILER(self)
            self._note()

    def _advance(self, profiler: Profiler | None) -> None:
        """A step has ended."""
        if self._running and self._thread != threading.get_ident():
            return
        seen = self._progress.steps_seen + 1
        self._progress = self._progress._replace(steps_seen=seen)
        if not self._progress.is_over:
            if seen == 1:
                self._note()
            if not self._running and seen >= self._first_step - 1:
                self._prepare(profiler or self._profiler_in_use())
            if self._running and seen >= self._first_step:
                self._cross_step(self._running, seen)
        if self._plan.stop and seen == self._first_step + self._plan.steps:
            raise SystemExit(0)

    def _prepare(self, profiler: Profiler) -> None:
        if profiler.is_taken():
            self._postpone()
            return
        rank, world_size = profiler.rank_and_world_size()
        if self._progress.rank is None:
            self._note()
            if not claim(self._folder, f"rank{rank}"):
                self._finish(f"{self._folder} already holds a capture. Choose another folder, or delete it.")
                return
        self._note(rank=rank, world_size=world_size, obstacle=None)
        self._running, self._thread = profiler, threading.get_ident()
        self._scratch.mkdir(exist_ok=True)
        profiler.prepare(self._scratch)

    def _cross_step(self, profiler: Profiler, number: int) -> None:
        is_last = number == self._first_step + self._plan.steps
        if number == self._first_step:
            profiler.start()
        else:
            profiler.end_step(is_last)
        if is_last:
            self._finish()
        else:
            profiler.begin_step(number)

    def _finish(self, obstacle: str | None = None) -> None:
        profiler, steps = self._running, self._complete_steps()
        if profiler and steps:
            from .context import training_context

            self._running = None
            profiler.stop()
            written = profiler.export()
            suffix = ".xplane.pb" if written.suffix == ".pb" else ".pt.trace.json.gz"
            written.replace(self._folder / f"rank{self._progress.rank}{suffix}")
            self._progress = self._progress._replace(steps_saved=steps)
            if self._progress.rank == 0 or not (self._folder / CONTEXT_FILE).exists():
                write_whole(self._folder / CONTEXT_FILE, training_context(profiler) | self._plan.context)
        self._abandon()
        self._end(obstacle or self._progress.obstacle)

    def _end(self, obstacle: str | None) -> None:
        rank = self._progress.rank
        self._progress = self._progress._replace(is_over=True, obstacle=obstacle)
        if rank is not None and not self._progress.steps_saved:
            # Another attempt can use the folder.
            self._progress = self._progress._replace(rank=None)
            (self._folder / NOTES / f"rank{rank}").unlink()
        self._note()

    def _abandon(self) -> None:
        profiler, self._running = self._running, None
        try:
            if profiler:
                profiler.stop()
        finally:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _postpone(self) -> None:
        self._first_step = max(self._plan.skip, self._progress.steps_seen + 2)
        self._progress = self._progress._replace(obstacle=_OTHER_PROFILER)

    def _complete_steps(self) -> int:
        return max(self._progress.steps_seen - self._first_step, 0) if self._running else 0

    def _profiler_in_use(self) -> Profiler:
        known = [self._profilers[name] for name in _PROFILERS if name in self._profilers]
        if not known:
            raise RuntimeError("neither PyTorch, JAX nor TensorFlow is imported")
        return next((each for each in known if each.is_in_use()), known[0])

    @property
    def _scratch(self) -> Path:
        return self._folder / NOTES / self._name

    def _note(self, **changes: Any) -> None:
        self._progress = self._progress._replace(**changes)
        (self._folder / NOTES).mkdir(parents=True, exist_ok=True)
        write_whole(self._folder / NOTES / f"{self._name}.json", self._progress._asdict())

    def _after_fork(self) -> None:
        """A child can be a rank of its own, unless it is a worker of a training that is under way."""
        self._name, self._running = os.urandom(8).hex(), None
        is_worker = self._progress.steps_seen > 0
        self._plan = self._plan._replace(stop=self._plan.stop and not is_worker)
        self._progress = Progress(os.getpid(), is_over=is_worker)

    @contextmanager
    def _harmless(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = f"{type(error).__name__}: {' '.join(str(error).split())[:300].removesuffix('.')}"
            with suppress(Exception):
                self._abandon()
            if not self._progress.is_over:
                self._has_failed = True
                say(f"Profiling failed, and the training goes on without it ({cause}).")
                with suppress(Exception):
                    self._end(f"the profiler failed ({cause}).")


def capture_for_record() -> None:
    if VARIABLE in os.environ:
        plan = Plan(**json.loads(os.environ[VARIABLE]))
        # A process can outlive the command, and the folder is then gone.
        if Path(plan.folder, NOTES).is_dir():
            claim(Path(plan.folder), "python")
            Session(plan)


def say(message: str) -> None:
    with suppress(OSError, ValueError):
        print(f"profdb: {message}", file=sys.stderr, flush=True)
