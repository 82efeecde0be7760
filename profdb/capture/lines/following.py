"""The two ways in which Python reports the lines that it runs. Neither takes the place of a debugger or coverage."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from types import CodeType, FrameType
from typing import Any

from ..messages import say_once
from .stamps import Stamps

# Python names the others for debuggers, coverage, profilers and optimizers.
_FREE_TOOLS = (4, 3)


def following(stamps: Stamps) -> AbstractContextManager[None]:
    return _monitoring(stamps) if hasattr(sys, "monitoring") else _tracing(stamps)


@contextmanager
def _monitoring(stamps: Stamps) -> Iterator[None]:
    """From Python 3.12: all threads, and no cost in other people's code."""
    monitoring: Any = getattr(sys, "monitoring")  # noqa: B009
    events = monitoring.events
    tool = next((each for each in _FREE_TOOLS if monitoring.get_tool(each) is None), None)
    if tool is None:
        say_once("No lines of code are recorded, since other tools have taken all of `sys.monitoring`.")
        yield
        return
    watched: dict[int, CodeType] = {}
    # By function, the lines of a tight loop that are still reported.
    looping: dict[int, set[int]] = {}

    def watch(frame: FrameType) -> bool:
        is_followed = stamps.is_on and stamps.is_followed(frame)
        if is_followed and id(frame.f_code) not in watched:
            watched[id(frame.f_code)] = frame.f_code
            monitoring.set_local_events(tool, frame.f_code, events.LINE | events.PY_RETURN | events.PY_YIELD)
        return is_followed

    def on_start(code: CodeType, offset: int) -> Any:
        if not watch(frame := sys._getframe(1)):
            return monitoring.DISABLE
        # Python reports no line where a function goes on in the line of its `lambda` or its `yield`.
        stamps.go_on_in(frame)
        return None

    def on_line(code: CodeType, number: int) -> Any:
        if stamps.muted and id(code) in stamps.muted:
            return monitoring.DISABLE
        if loop := stamps.at(code.co_filename, number):
            looping[id(code)] = loop
        elif looping and number in looping.get(id(code), ()):
            # Only this place is disabled, so the way into the loop still gets its stamp.
            looping[id(code)].discard(number)
            return monitoring.DISABLE
        return None

    def on_return(code: CodeType, offset: int, value: object) -> Any:
        stamps.leave(sys._getframe(1))
        return monitoring.DISABLE if id(code) in stamps.muted else None

    def on_unwind(code: CodeType, offset: int, error: BaseException) -> None:
        if id(code) in watched:
            stamps.leave(sys._getframe(1))

    callbacks = {events.PY_START: on_start, events.PY_RESUME: on_start, events.LINE: on_line}
    callbacks |= {events.PY_RETURN: on_return, events.PY_YIELD: on_return, events.PY_UNWIND: on_unwind}
    monitoring.use_tool_id(tool, "profdb")
    try:
        for event, callback in callbacks.items():
            monitoring.register_callback(tool, event, callback)
        for innermost in sys._current_frames().values():
            for frame in _stack(innermost):
                watch(frame)
        # An earlier window has disabled most places.
        monitoring.restart_events()
        monitoring.set_events(tool, events.PY_START | events.PY_RESUME | events.PY_UNWIND)
        stamps.go_on_in(sys._getframe())
        yield
    finally:
        stamps.is_on = False
        monitoring.set_events(tool, events.NO_EVENTS)
        for code in list(watched.values()):
            monitoring.set_local_events(tool, code, events.NO_EVENTS)
        for event in callbacks:
            monitoring.register_callback(tool, event, None)
        monitoring.free_tool_id(tool)


@contextmanager
def _tracing(stamps: Stamps) -> Iterator[None]:
    """Before Python 3.12: this thread, and those that start meanwhile."""
    if sys.gettrace() or _trace_of_new_threads():
        say_once("No lines of code are recorded, since a debugger or coverage is tracing this Python.")
        yield
        return
    files, at = stamps.files, stamps.at

    def on_call(frame: FrameType, event: str, argument: object) -> Any:
        if not stamps.is_on:
            # No other thread can take this one's trace function away.
            sys.settrace(None)
        elif files.get(frame.f_code.co_filename, True) is not None and stamps.is_followed(frame):
            return on_line
        return None

    def on_line(frame: FrameType, event: str, argument: object) -> Any:
        # Where this returns None, the frame keeps its trace function.
        if event == "line" and (loop := at(frame.f_code.co_filename, frame.f_lineno or 0)):
            return in_loop(loop)
        if event == "return":
            stamps.leave(frame)
        return None

    def in_loop(numbers: set[int]) -> Any:
        def on_looped_line(frame: FrameType, event: str, argument: object) -> Any:
            if frame.f_lineno in numbers and event == "line":
                return None
            return on_line(frame, event, argument) or on_line

        return on_looped_line

    for frame in filter(stamps.is_followed, _stack(sys._getframe())):
        frame.f_trace = on_line
    threading.settrace(on_call)
    sys.settrace(on_call)
    stamps.go_on_in(sys._getframe())
    try:
        yield
    finally:
        if sys.gettrace() is on_call:
            sys.settrace(None)
            _untrace(sys._getframe())
        elif stamps.is_on:
            stamps.stop_early("a debugger or the like took over")
        stamps.is_on = False
        if _trace_of_new_threads() is on_call:
            threading.settrace(None)


def _trace_of_new_threads() -> object:
    return getattr(threading, "_trace_hook", None)


def _untrace(innermost: FrameType) -> None:
    """Before Python 3.11, a traced frame keeps a copy of its variables, and with it their tensors."""
    is_in_callback = False
    for frame in _stack(innermost):
        if frame.f_trace and sys.version_info < (3, 11) and not is_in_callback:
            copy = frame.f_locals
            # Held by the frame, by this name and by the call: the script has no use for it, as from `locals()`.
            if copy is not frame.f_globals and sys.getrefcount(copy) == 3:
                copy.clear()
        frame.f_trace = None
        # After a trace or profile function, Python writes the copy back into the frame below.
        is_in_callback = "event" in frame.f_code.co_varnames[:3]


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back
