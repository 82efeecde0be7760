"""Getting the main thread's attention in the middle of a step, since only a window's own thread can stop it.

That is needed when the window has passed its limits, and when a SIGTERM is about to kill the process.
"""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from time import monotonic

_TICK_SECONDS = 0.25
# Processes ignore this one unless they ask for it.
_NUDGE = signal.SIGURG
# A main thread that waits for a dead rank runs no handler. Schedulers mostly allow 30 seconds.
_TERMINATION_SECONDS = 20


class Watchdog:
    """It takes no signal that the script handles itself."""

    def __init__(self, is_overdue: Callable[[], bool], attend: Callable[[], None]) -> None:
        self._is_overdue, self._attend = is_overdue, attend
        self._terminated_at: float | None = None
        self._is_closed, self._undo = threading.Event(), ExitStack()
        if threading.current_thread() is not threading.main_thread():
            return
        if self._handle(_NUDGE):
            signal.siginterrupt(_NUDGE, False)
        if self._handle(signal.SIGTERM):
            self._hear_signals()
        threading.Thread(target=self._watch, name="profdb watchdog", daemon=True).start()

    @property
    def is_terminated(self) -> bool:
        return self._terminated_at is not None

    def close(self) -> None:
        """If a SIGTERM has come, it now has its way."""
        self._is_closed.set()
        # Only the main thread may set handlers. One that stays does what the default would.
        with suppress(ValueError):
            self._undo.close()
        if self.is_terminated:
            _terminate()

    def close_in_child(self) -> None:
        self._terminated_at, self._is_closed = None, threading.Event()
        self.close()
        _pipe.cache_clear()

    def _handle(self, number: int) -> bool:
        if signal.getsignal(number) != signal.SIG_DFL:
            return False
        signal.signal(number, self._on_signal)
        self._undo.callback(lambda: self._is_handling(number) and signal.signal(number, signal.SIG_DFL))
        return True

    def _is_handling(self, number: int) -> bool:
        """The script may have set a handler since, which may call this one, or put it back later."""
        return bool(signal.getsignal(number) == self._on_signal)

    def _on_signal(self, number: int, frame: object) -> None:
        self._note(number)
        if not self._is_closed.is_set():
            self._attend()
        elif self.is_terminated:
            _terminate()

    def _note(self, number: int) -> None:
        if number == signal.SIGTERM and self._is_handling(number) and not self.is_terminated:
            self._terminated_at = monotonic()

    def _hear_signals(self) -> None:
        """Python writes each signal's number into this pipe at once, even while no handler can run."""
        _heard()
        ours = _pipe()[1]

        def replace(old: int, new: int) -> None:
            if (found := signal.set_wakeup_fd(new, warn_on_full_buffer=False)) != old:
                signal.set_wakeup_fd(found)

        replace(-1, ours)
        self._undo.callback(replace, ours, -1)

    def _watch(self) -> None:
        while not self._is_closed.wait(_TICK_SECONDS):
            for number in _heard():
                self._note(number)
            if self._terminated_at and monotonic() - self._terminated_at > _TERMINATION_SECONDS:
                _terminate()
            if (self.is_terminated or self._is_overdue()) and self._is_handling(_NUDGE):
                signal.pthread_kill(threading.main_thread().ident or 0, _NUDGE)


@cache
def _pipe() -> tuple[int, int]:
    """It stays open, since an event loop may remember it and put it back."""
    ends = os.pipe()
    for end in ends:
        os.set_blocking(end, False)
    return ends


def _heard() -> bytes:
    try:
        return os.read(_pipe()[0], 2**16)
    except BlockingIOError:
        return b""


def _terminate() -> None:
    import ctypes

    # Unlike `signal.signal`, this works on any thread.
    ctypes.CDLL(None).signal(int(signal.SIGTERM), None)
    os.kill(os.getpid(), signal.SIGTERM)
