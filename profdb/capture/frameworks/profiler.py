"""What a capture needs from each framework."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ..patches import Patches
from ..steps.counting import StepEnd


class Listener(Protocol):
    """None of these raises an `Exception`."""

    def harmless(self) -> AbstractContextManager[None]:
        """Around a hook's own work. An error in it ends the profiling, and not the training."""

    def counts(self, kind: StepEnd) -> bool:
        """Whether steps of this kind still matter."""

    def on_step(self, profiler: Profiler, kind: StepEnd, source: Hashable) -> None:
        """An optimizer, model or function has done what may end a step."""

    def on_training(self) -> None:
        """A gradient was taken, so forward passes are no steps."""

    def on_skipped_update(self) -> None: ...

    def on_graphed_step(self) -> None:
        """A whole step was captured as a graph, so the steps so far were its warm-up."""

    def on_call(self) -> None:
        """A module or a compiled function was called in a window."""

    def on_other_profiler(self) -> None:
        """The script is about to start a profiler of its own."""


class GraphBreak(NamedTuple):
    reason: str
    # Paths and line numbers, with the innermost last.
    stack: tuple[tuple[str, int], ...]


class Profiler(ABC):
    """From its creation it reports steps. For each window come `prepare`, `start`, the steps, and `stop`."""

    suffix: str
    # Whether its traces name lines of the source.
    names_lines = False

    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self.hooks = Patches()

    @abstractmethod
    def is_in_use(self) -> bool:
        """Whether the script computes with this framework, and has not merely imported it."""

    @abstractmethod
    def is_taken(self) -> bool:
        """Whether the script is running a profiler of its own."""

    @abstractmethod
    def rank_and_world_size(self) -> tuple[int, int]: ...

    @abstractmethod
    def context(self) -> dict[str, Any]:
        """Tags for the device and for the framework's settings."""

    @abstractmethod
    def wait_for_devices(self) -> None:
        """Calls return before their work is done, and a window must hold that of its own steps only."""

    @abstractmethod
    def prepare(self, scratch: Path) -> None:
        """One step ahead of `start`, for whatever would disturb the first profiled step."""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def begin_step(self, number: int) -> None: ...

    @abstractmethod
    def end_step(self, is_last: bool) -> None: ...

    @abstractmethod
    def stop(self, detach: bool) -> None:
        """At any time after `prepare`. With `detach`, the job goes on for long without a profiler."""

    @abstractmethod
    def export(self) -> Path:
        """Write the stopped profile below `scratch`. A step that has not ended does not count as one."""

    def release(self) -> None:
        """Free the stopped profile's memory."""
        return

    def is_capturing(self) -> bool:
        """Whether calls are being captured as a graph, and do not run."""
        return False

    def can_stop(self) -> bool:
        """Asked in the middle of a step."""
        return True

    def can_be_inherited(self) -> bool:
        """Whether the process may fork in a window."""
        return True

    def after_fork(self) -> None:
        """In the child."""
        return

    def uncompiled(self, function: Callable[[], None]) -> Callable[[], None]:
        """For what may be called from anywhere, such as a signal's handler."""
        return function

    def graph_breaks(self) -> list[GraphBreak]:
        return []
