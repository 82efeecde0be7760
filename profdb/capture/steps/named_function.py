"""The calls of the function that `--step-at` names.

It may be defined at any time and anywhere, so a profile function looks out for its first call. That slows all
Python down. So the function is then wrapped where it is defined, and once the wrapper is called, the lookout ends.
A function that is nested in another, or is called under another name, stays with the lookout.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import update_wrapper
from pathlib import Path
from types import FrameType, FunctionType, MethodType
from typing import Any

from ..patches import Patches


class NamedFunction:
    def __init__(self, name: str, on_return: Callable[[], None]) -> None:
        if sys.getprofile():
            raise RuntimeError(f"a Python profiler is running, so the calls of {name} cannot be found")
        self._path = name.replace(".py:", ":").replace(":", ".").split(".")
        self._name, self._on_return = self._path[-1], on_return
        self._patches = Patches()
        self._is_wrapped = False
        # The calls that are under way, since the function may call itself or its parent class's.
        self._outermost: FrameType | None = None
        self._depth = 0
        sys.setprofile(self._look_out)

    def close(self) -> None:
        self._stop_looking()
        self._patches.close()

    def call(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if self._outermost or self._depth:
            return function(*args, **kwargs)
        self._stop_looking()
        self._depth += 1
        try:
            result = function(*args, **kwargs)
        finally:
            self._depth -= 1
        self._on_return()
        return result

    def _stop_looking(self) -> None:
        if sys.getprofile() == self._look_out:
            sys.setprofile(None)

    def _look_out(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "return" and frame is self._outermost:
            self._outermost = None
            self._on_return()
        elif event == "call" and frame.f_code.co_name == self._name and not self._outermost:
            owner = _class_of(frame)
            if self._path in (path[-len(self._path) :] for path in _paths(frame, owner)):
                self._outermost = frame
                self._wrap(owner or sys.modules.get(frame.f_globals.get("__name__", "")))

    def _wrap(self, owner: object) -> None:
        function = getattr(owner, "__dict__", {}).get(self._name)
        is_plain = isinstance(function, FunctionType) or not isinstance(owner, type)
        if callable(function) and is_plain and not self._is_wrapped:
            self._is_wrapped = True
            self._patches.replace(owner, self._name, _Wrapper(function, self))


class _Wrapper:
    """It passes for the function, also for a jitted one with methods of its own."""

    def __init__(self, function: Callable[..., Any], watcher: NamedFunction) -> None:
        update_wrapper(self, function, updated=())
        self._function, self._watcher = function, watcher

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._watcher.call(self._function, args, kwargs)

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)

    def __reduce__(self) -> str:
        return str(self.__qualname__)


def _class_of(frame: FrameType) -> type | None:
    """The class whose method this is, if it is one."""
    code = frame.f_code
    if code.co_varnames[:1] != ("self",):
        return None
    return next((each for each in type(frame.f_locals["self"]).__mro__ if code.co_name in vars(each)), None)


def _paths(frame: FrameType, owner: type | None) -> list[list[str]]:
    """Its full names: with its module's name or its script's, and with its class or its object's."""
    modules = frame.f_globals.get("__name__", "").split("."), [Path(frame.f_code.co_filename).stem]
    classes = [[each.__name__] for each in type(frame.f_locals["self"]).__mro__] if owner else [[]]
    return [[*module, *kind, frame.f_code.co_name] for module in modules for kind in classes]
