"""Each call of a PyTorch module: a named span in a window, and perhaps a step where nothing is trained.

Hooks on the modules would make `torch.compile` compile again, and would be copied and pickled with them.
So `Module.__call__` is replaced instead, and only while one of the two is needed.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from threading import get_ident
from typing import Any

from ...messages import cause_of, say_once
from ...patches import Patches, swap
from ...steps.counting import StepEnd
from ..profiler import Listener
from .compiler import Compiler, is_compiling, uncompiled
from .module_names import ModuleNames

torch: Any = sys.modules["torch"]


class ModuleCalls:
    def __init__(self, listener: Listener, hooks: Patches, on_outermost: Callable[[Any], None]) -> None:
        self._listener = listener
        self._names: ModuleNames | None = None
        # The threads that are in a module's call.
        self.inside: set[int] = set()
        self._original = torch.nn.Module.__call__
        self._replacement = self._replaced(self._original, uncompiled(on_outermost))
        self.compiler = Compiler(listener, hooks, self.place)
        hooks.callback(swap, torch.nn.Module, "__call__", self._replacement, self._original)
        self.compiler.watch()
        self.place()

    def name_spans(self, optimizers: list[Any]) -> None:
        self._names = ModuleNames(optimizers)
        self.compiler.keep_listening()
        self.place()

    def end_spans(self) -> None:
        self._names = None
        self.place()

    def place(self) -> None:
        """A graph that was compiled with the replacement in place would be compiled again once that is gone."""
        is_needed = self._names is not None or self._listener.counts(StepEnd.FORWARD)
        if is_needed and not self.compiler.is_at_work:
            swap(torch.nn.Module, "__call__", self._original, self._replacement)
        else:
            swap(torch.nn.Module, "__call__", self._replacement, self._original)

    def _span_of(self, module: Any) -> str | None:
        self._listener.on_call()
        try:
            return self._names.span(module, get_ident() in self.inside) if self._names else None
        except Exception as error:
            say_once(f"A {type(module).__name__} has no layer of its own ({cause_of(error)}).")
            return None

    def _replaced(self, call: Callable[..., Any], on_outermost: Callable[[Any], None]) -> Callable[..., Any]:
        enter = torch.autograd._record_function_with_args_enter
        leave = torch.autograd._record_function_with_args_exit
        span_of, inside = uncompiled(self._span_of), self.inside

        def __call__(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            if is_compiling():
                return call(module, *args, **kwargs)
            name = span_of(module) if self._names else None
            span, thread = enter(name) if name else None, get_ident()
            is_outermost = thread not in inside
            inside.add(thread)
            try:
                output = call(module, *args, **kwargs)
            finally:
                if name:
                    leave(span)
                if is_outermost:
                    inside.discard(thread)
            if not inside:
                on_outermost(module)
            return output

        return __call__
