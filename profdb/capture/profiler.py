"""What a capture needs from each framework."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Protocol


class Listener(Protocol):
    """None of these raises an `Exception`."""

    def on_update(self, profiler: Profiler, find_updater: Callable[[], object]) -> None:
        """Something ran that may end a step. `find_updater` gives the optimizer or the like, else None."""

    def on_other_profiler(self) -> None:
        """The script is about to start a profiler of its own."""

    def on_too_many_events(self) -> None: ...


class Profiler(ABC):
    """From its creation it reports updates. Then come `prepare`, `start`, the steps, and `stop`."""

    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self.hooks = ExitStack()

    def replace(self, owner: object, name: str, value: object) -> None:
        self.hooks.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)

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
    def prepare(self, scratch: Path) -> None:
        """One step ahead of `start`, for whatever would disturb the first profiled step."""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def begin_step(self, number: int) -> None: ...

    @abstractmethod
    def end_step(self, is_last: bool) -> None: ...

    @abstractmethod
    def stop(self) -> None:
        """At any time after `prepare`. A step that has not ended does not count as one."""

    @abstractmethod
    def export(self) -> Path:
        """Write the stopped profile below `scratch`."""
