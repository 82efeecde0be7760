"""When to profile again. Rank 0 decides, and tells the others ahead of time, so that all profile the same steps."""

from __future__ import annotations

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from ..folder.files import TRIGGER_FILE, write_whole
from ..folder.progress import NOTES, SIGNAL_NOTE
from ..messages import say_once
from ..plan import Plan
from ..steps.slowdown import SlowdownDetector

_POLL_SECONDS = 0.5
# The other ranks get this long to hear of a window.
_NOTICE_SECONDS = 4 * _POLL_SECONDS
# One step warms the profiler up.
WARM_UP_STEPS = 1
_TELLINGS = {
    "slowdown": "the steps got slower and stayed so",
    "every": "of --every",
    "signal": "a signal asked for it",
    "file": f"{TRIGGER_FILE} was touched",
}


class Request(NamedTuple):
    first_step: int
    reason: str

    @property
    def telling(self) -> str:
        return f"Profiled again from step {self.first_step}, because {_TELLINGS[self.reason]}."


class LaterWindows:
    def __init__(self, plan: Plan, folder: Path, rank: int, world_size: int) -> None:
        self._plan, self._is_leader, self._is_alone = plan, rank == 0, world_size == 1
        self._note = folder / NOTES / "request"
        self._triggers = {
            "file": Path(plan.folder, TRIGGER_FILE),
            "signal": Path(plan.folder, NOTES, SIGNAL_NOTE),
        }
        self._touched: dict[str, int | None] = dict.fromkeys(self._triggers)
        self._slowdown = SlowdownDetector()
        self._taken: Counter[str] = Counter()
        self._wanted: list[str] = []
        self._request: Request | None = None
        self._heard_step = 0
        self._polled_at, self._polled_step, self._steps_per_second = monotonic(), 0, 0.0

    def add_plain_step(self, duration_ns: int) -> None:
        if self._is_leader and self._slowdown.has_slowed(duration_ns):
            self._want("slowdown")

    def due(self, step: int) -> Request | None:
        """Asked as this step begins, while no window is open. The answer's profiler is prepared at once."""
        if monotonic() - self._polled_at > _POLL_SECONDS:
            self._poll(step)
        if self._wanted and not self._request:
            self._announce(step, self._wanted.pop(0))
        if self._request and step + WARM_UP_STEPS >= self._request.first_step:
            request, self._request = self._request, None
            return request
        # Every rank can tell this by itself.
        if self._plan.every and (step + WARM_UP_STEPS) % self._plan.every == 0 and self._may_take("every"):
            return Request(step + WARM_UP_STEPS, "every")
        return None

    def _poll(self, step: int) -> None:
        self._steps_per_second = (step - self._polled_step) / (monotonic() - self._polled_at)
        self._polled_at, self._polled_step = monotonic(), step
        if not self._is_leader:
            with suppress(FileNotFoundError):
                request = Request(*json.loads(self._note.read_text("utf-8")))
                if request.first_step > self._heard_step:
                    self._request, self._heard_step = request, request.first_step
            return
        for reason, path in self._triggers.items():
            with suppress(FileNotFoundError):
                touched_ns = path.stat().st_mtime_ns
                if touched_ns != self._touched[reason]:
                    self._touched[reason] = touched_ns
                    self._want(reason)

    def _want(self, reason: str) -> None:
        if reason not in self._wanted and self._may_take(reason):
            self._wanted.append(reason)

    def _announce(self, step: int, reason: str) -> None:
        notice = 0 if self._is_alone else 1 + round(_NOTICE_SECONDS * self._steps_per_second)
        self._request = Request(step + WARM_UP_STEPS + notice, reason)
        if not self._is_alone:
            write_whole(self._note, self._request)

    def _may_take(self, reason: str) -> bool:
        self._taken[reason] += 1
        most = self._plan.max_windows
        if self._taken[reason] > most > 0 and self._is_leader:
            say_once(
                f"No more windows are profiled because {_TELLINGS[reason]}: --max-windows allows {most}."
            )
        return self._taken[reason] <= most
