"""Taking turns with another job, so that both meet the same load. `profdb ab` gives the turns out.

After a turn, a job writes a line to one named pipe: its process group, and the turn's net nanoseconds or -1. Then
it reads a byte from another pipe. Net time leaves out the time in which other programs kept the job from a core.
"""

from __future__ import annotations

import os
import threading
from pathlib import Path
from time import perf_counter_ns, process_time_ns, thread_time_ns

from ..folder.progress import NOTES

WAITING_PIPE, GO_PIPE = "waiting", "go"
UNKNOWN = -1
# With more CPU time than this in its other threads, a job may be waiting for a core because of itself.
_OTHER_THREADS_SHARE = 0.05
_THREAD = Path("/proc/thread-self")


class Turns:
    def __init__(self, folder: Path) -> None:
        # Opening a pipe would block for good if profdb were gone.
        self._go = os.open(folder / NOTES / GO_PIPE, os.O_RDONLY | os.O_NONBLOCK)
        self._waiting = os.open(folder / NOTES / WAITING_PIPE, os.O_RDWR)
        os.set_blocking(self._go, True)
        self._began_ns = _net_clock_ns()
        self._first_process_ns, self._first_thread_ns = process_time_ns(), thread_time_ns()

    def wait(self) -> bool:
        """False if there are no more turns."""
        before, after = self._began_ns, _net_clock_ns()
        is_known = UNKNOWN not in (before, after) and self._has_one_busy_thread()
        os.write(self._waiting, b"%d %d\n" % (os.getpgrp(), after - before if is_known else UNKNOWN))
        goes_on = bool(os.read(self._go, 1))
        self._began_ns = _net_clock_ns()
        return goes_on

    def _has_one_busy_thread(self) -> bool:
        own_ns = thread_time_ns() - self._first_thread_ns
        return process_time_ns() - self._first_process_ns - own_ns <= _OTHER_THREADS_SHARE * own_ns


def has_helpers() -> bool:
    """Whether other Python threads or child processes are alive. Only Linux can rule the latter out."""
    threads = [each for each in threading.enumerate() if not each.name.startswith("profdb ")]
    try:
        return len(threads) > 1 or _has_children()
    except OSError:
        return True


def _has_children() -> bool:
    return bool((_THREAD / "children").read_bytes())


def _net_clock_ns() -> int:
    """It stands still while this thread is ready to run and has no core, which Linux counts."""
    try:
        # The job's own workers could be what keeps it waiting.
        if _has_children():
            return UNKNOWN
        while True:
            queued_ns, now_ns = _queued_ns(), perf_counter_ns()
            if queued_ns == _queued_ns():
                return now_ns - queued_ns
    except OSError:
        return UNKNOWN


def _queued_ns() -> int:
    return int((_THREAD / "schedstat").read_bytes().split()[1])
