"""How large and how long a window may get. An evaluation inside a step would make it grow without end."""

from __future__ import annotations

import resource
import sys
from time import monotonic

# Of modules or compiled functions. With their ops, this many make a trace of about 1 GB.
_MOST_CALLS = 100_000
# A step that has this many times the calls or the time of the warm-up step is none of the job's usual ones.
_UNUSUAL = 10
# Below these it costs little, and the time leaves room for a recompilation, which is worth seeing.
_LEAST_CALLS, _LEAST_SECONDS = 5_000, 60
# Without a warm-up step to go by.
_UNKNOWN_SECONDS = 600
# Ops outside modules cannot be counted, but their events take memory, and eight times as much to write.
# An unusually long step may raise the process's peak by this much: that is about half a million events.
_GROWTH_BYTES, _GROWTH_SECONDS = 2**28, 2
# A first step makes the model's own tensors too.
_UNKNOWN_GROWTH_BYTES = 2**31


class Limits:
    """From the preparation of a window. Another thread may ask `excess`."""

    def __init__(self) -> None:
        self._calls = self._step_calls = 0
        self._usual_calls: int | None = None
        self._usual_seconds: float | None = None
        self._step_start, self._step_peak_bytes = monotonic(), _peak_bytes()

    def end_warm_up(self) -> None:
        self._usual_calls, self._usual_seconds = self._step_calls, monotonic() - self._step_start
        self._calls = 0

    def begin_step(self) -> None:
        self._step_start, self._step_peak_bytes, self._step_calls = monotonic(), _peak_bytes(), 0

    def add_call(self) -> bool:
        """Whether there are too many now."""
        self._calls += 1
        self._step_calls += 1
        return self._step_calls > _LEAST_CALLS or self.is_full()

    def is_full(self) -> bool:
        return self._calls > _MOST_CALLS

    def excess(self) -> str | None:
        if self.is_full():
            return "more would have made the profile too large."
        seconds, growth_bytes = monotonic() - self._step_start, _peak_bytes() - self._step_peak_bytes
        if self._usual_calls is None or self._usual_seconds is None:
            is_over = seconds > _UNKNOWN_SECONDS or growth_bytes > _UNKNOWN_GROWTH_BYTES
            return "a step was too long or too large to profile." if is_over else None
        is_long = seconds > _UNUSUAL * self._usual_seconds
        if (
            self._step_calls > max(_UNUSUAL * self._usual_calls, _LEAST_CALLS)
            or (is_long and seconds > _LEAST_SECONDS)
            or (is_long and seconds > _GROWTH_SECONDS and growth_bytes > _GROWTH_BYTES)
        ):
            return "a step ran far longer than the others, as one with an evaluation does."
        return None


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
