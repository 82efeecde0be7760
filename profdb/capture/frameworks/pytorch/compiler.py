"""Living beside `torch.compile`: it must make the same graphs as without a capture, and its breaks are noted."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from ...patches import Patches
from ..imports import ImportWatcher
from ..profiler import GraphBreak, Listener

torch: Any = sys.modules["torch"]
_Function = TypeVar("_Function", bound=Callable[..., Any])
_CAPTURE_FOLDER = str(Path(__file__).parents[2])
_REASON_CHARACTERS = 200

_set_compiler = torch._C._dynamo.eval_frame.set_eval_frame


def uncompiled(function: _Function) -> _Function:
    """Unlike `torch.compiler.disable`, this does not import the compiler, which takes seconds."""

    def call(*args: Any) -> Any:
        compiler = _set_compiler(None)
        try:
            return function(*args)
        finally:
            _set_compiler(compiler)

    return cast(_Function, call)


def is_compiling() -> bool:
    """In code that the compiler reads, this is a constant."""
    return False


is_compiling = getattr(torch.compiler, "is_compiling", is_compiling)


class Compiler:
    def __init__(self, listener: Listener, hooks: Patches, on_change: Callable[[], None]) -> None:
        """`on_change` is called when `is_at_work` has changed."""
        self._listener, self._hooks, self._on_change = listener, hooks, on_change
        # While it is imported too, since it then notes what PyTorch's own functions are.
        self.is_at_work = False
        self._breaks: dict[GraphBreak, None] = {}

    def watch(self) -> None:
        self._hooks.callback(ImportWatcher(["torch._dynamo"], self._on_import, self._on_start).close)

    def graph_breaks(self) -> list[GraphBreak]:
        for each in getattr(sys.modules.get("torch._dynamo.utils"), "graph_break_reasons", ()):
            self._note(each.reason, each.user_stack)
        return list(self._breaks)

    def keep_listening(self) -> None:
        """`torch.compiler.reset()` removes all callbacks. PyTorch 2.1 has none, and needs none."""
        if module := sys.modules.get("torch._dynamo.callback"):
            handler = module.callback_handler
            for callbacks, own in (
                (handler.start_callbacks, self._on_start),
                (handler.end_callbacks, self._on_end),
            ):
                if own not in callbacks:
                    callbacks.append(own)
                    self._hooks.callback(_remove, callbacks, own)

    def _on_start(self, *event: object) -> None:
        self.is_at_work = True
        self._on_change()

    def _on_end(self, *event: object) -> None:
        self.is_at_work = False
        self._on_change()

    def _on_import(self, name: str) -> None:
        self._on_end()
        with self._listener.harmless():
            # The compiler then passes this package's frames by, as it does PyTorch's own.
            rules: Any = (
                sys.modules.get("torch._dynamo.skipfiles") or sys.modules["torch._dynamo.trace_rules"]
            )
            rules.SKIP_DIRS.append(_CAPTURE_FOLDER)
            rules._recompile_re()
            self.keep_listening()
            self._watch_breaks()

    def _watch_breaks(self) -> None:
        """The compiler's own list lacks a break that leaves a whole function uncompiled, as one in a loop does."""
        translator = sys.modules["torch._dynamo.symbolic_convert"].InstructionTranslatorBase
        if (log := getattr(translator, "log_graph_break", None)) is None:
            return

        @wraps(log)
        def log_graph_break(*args: Any, **kwargs: Any) -> Any:
            error: Any = next(
                (each for each in (*args, *kwargs.values()) if isinstance(each, Exception)), None
            )
            if getattr(error, "real_stack", None) and not getattr(error, "logged", False):
                self._note(getattr(error, "msg", error), error.real_stack)
            return log(*args, **kwargs)

        self._hooks.replace(translator, "log_graph_break", log_graph_break)

    def _note(self, reason: object, frames: Any) -> None:
        stack = tuple((frame.filename, frame.lineno or 0) for frame in frames)
        # A break at one of this package's hooks stands where PyTorch has one of its own.
        is_at_a_hook = _CAPTURE_FOLDER in str(reason) or (
            stack and stack[-1][0].endswith("optim/optimizer.py")
        )
        if stack and not is_at_a_hook:
            first_line = str(reason).strip().partition("\n")[0][:_REASON_CHARACTERS]
            self._breaks[GraphBreak(first_line, stack)] = None


def _remove(callbacks: list[Any], callback: object) -> None:
    with suppress(ValueError):
        callbacks.remove(callback)
