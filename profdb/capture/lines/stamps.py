"""Each thread's changes from one line of the user's code to the next, with their times."""

from __future__ import annotations

import sys
import threading
from array import array
from collections import Counter
from collections.abc import Callable
from time import time_ns
from types import CodeType, FrameType
from typing import Any

from ..folder.files import NO_LINE
from ..messages import say_once
from .own_code import is_own

# They take 12 bytes each in memory, and about 7 in the file.
_MOST_STAMPS = 2_000_000
# A line with an op takes longer than this under a profiler. So this many lines in this time are a tight loop of
# plain Python, which stamps would make twenty times as slow. Before Python 3.11, tracing itself takes longer.
_BURST_LINES = 256
_BURST_NS = _BURST_LINES * (4_000 if sys.version_info >= (3, 11) else 7_000)
# A line or a function that the burst has this often is in the loop, and not before or after it.
_LOOP_TURNS = 8


class _Thread:
    def __init__(self) -> None:
        self.id, self.name = threading.get_native_id(), threading.current_thread().name
        self.times, self.lines = array("q"), array("i")
        self.line = NO_LINE
        self.start_burst()

    def start_burst(self) -> None:
        self.lines_left, self.burst_start, self.burst_ns = _BURST_LINES, len(self.lines), time_ns()
        self.returned: list[CodeType] = []


class _Mine(threading.local):
    thread: _Thread | None = None


class Stamps:
    def __init__(self) -> None:
        # The path and number of each line. A stamp has an index of this list.
        self.places: list[tuple[str, int]] = []
        # For each path that was seen, those indices by line number. None for a file that is not the user's.
        self.files: dict[str, dict[int, int] | None] = {}
        # The functions that tight loops call, by their ids. Their time is that of their caller's line.
        self.muted: dict[int, CodeType] = {}
        self._threads: list[_Thread] = []
        self._mine, self._lock = _Mine(), threading.RLock()
        self.is_on = True

    def is_followed(self, frame: FrameType) -> bool:
        code = frame.f_code
        if code.co_filename not in self.files:
            owned = is_own(code.co_filename, frame.f_globals.get("__name__"))
            self.files.setdefault(code.co_filename, {} if owned else None)
        return self.files[code.co_filename] is not None and id(code) not in self.muted

    def at(self, path: str, number: int) -> set[int] | None:
        """Gives the numbers of a tight loop's lines, if this is one. It runs for every line, so it is terse."""
        indices = self.files.get(path)
        if indices is None or not self.is_on:
            return None
        line = indices.get(number)
        if line is None:
            with self._lock:
                line = indices[number] = len(self.places)
                self.places.append((path, number))
        thread = self._mine.thread or self._new_thread()
        if line != thread.line:
            thread.line = line
            thread.times.append(time_ns())
            thread.lines.append(line)
        thread.lines_left -= 1
        return None if thread.lines_left > 0 else self._end_burst(thread, path)

    def leave(self, frame: FrameType) -> None:
        if self._mine.thread:
            self._mine.thread.returned.append(frame.f_code)
        self.go_on_in(frame.f_back)

    def go_on_in(self, frame: FrameType | None) -> None:
        """The frame may be a library's."""
        while frame and not self.is_followed(frame):
            frame = frame.f_back
        if frame:
            self.at(frame.f_code.co_filename, frame.f_lineno or frame.f_code.co_firstlineno)
        elif self.is_on and (thread := self._mine.thread):
            thread.line = NO_LINE
            thread.times.append(time_ns())
            thread.lines.append(NO_LINE)

    def stop_early(self, why: str) -> None:
        """What ran after a thread's last stamp is unknown."""
        self.is_on = False
        for thread in self._threads:
            if thread.lines:
                thread.lines[-1] = NO_LINE
        say_once(f"Only the first part of a profile has lines of code: {why}.")

    def threads(self, start_ns: int, end_ns: int, line_of: Callable[[str, int], int]) -> list[dict[str, Any]]:
        """As the window's file has them. `line_of` gives the index that a line has there."""
        indices, found = {NO_LINE: NO_LINE}, []
        for thread in self._threads:
            delays, lines, before = [], [], start_ns
            for moment, line in zip(thread.times, thread.lines):
                if moment > end_ns:
                    break
                if line not in indices:
                    indices[line] = line_of(*self.places[line])
                lines.append(indices[line])
                delays.append(max(moment - before, 0))
                before = max(moment, before)
            if lines:
                found.append(
                    {
                        "id": thread.id,
                        "name": thread.name,
                        "runs_steps": thread is self._mine.thread,
                        "delays_ns": [*delays, end_ns - before],
                        "lines": [*lines, NO_LINE],
                    }
                )
        return found

    def _new_thread(self) -> _Thread:
        thread = self._mine.thread = _Thread()
        self._threads.append(thread)
        return thread

    def _end_burst(self, thread: _Thread, path: str) -> set[int] | None:
        is_tight = time_ns() - thread.burst_ns < _BURST_NS
        lines, returned = thread.lines[thread.burst_start :], thread.returned
        thread.start_burst()
        if sum(len(each.lines) for each in self._threads) > _MOST_STAMPS:
            self.stop_early(f"it ran more than {_MOST_STAMPS:,} of them")
        if not is_tight:
            return None
        calls = Counter(map(id, returned))
        if called := {id(code): code for code in returned if calls[id(code)] >= _LOOP_TURNS}:
            self.muted.update(called)
            return None
        # A loop on one line leaves no stamps.
        looped = [line for line, turns in Counter(lines).items() if turns >= _LOOP_TURNS] or [thread.line]
        places = (self.places[line] for line in looped if line != NO_LINE)
        return {number for its_path, number in places if its_path == path}
