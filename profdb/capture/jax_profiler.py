"""Profiling JAX, which has no optimizer to watch. A step is a call of a jitted function that takes a gradient."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .profiler import Listener, Profiler

jax: Any = sys.modules["jax"]


class JaxProfiler(Profiler):
    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self._takes_gradient: dict[int, bool] = {}
        self._loops: set[str] = set()
        self._is_started = False
        self._step: Any = None
        self._start_trace = jax.profiler.start_trace
        self._watch_calls()
        self._watch_slow_calls()
        self._watch_compiled_calls()
        self._watch_step_annotations()
        self._watch_other_profilers()

    def is_in_use(self) -> bool:
        return bool(jax._src.xla_bridge.backends_are_initialized() and jax.live_arrays())

    def is_taken(self) -> bool:
        return jax._src.profiler._profile_state.profile_session is not None

    def rank_and_world_size(self) -> tuple[int, int]:
        return jax.process_index(), jax.process_count()

    def context(self) -> dict[str, Any]:
        device = jax.local_devices()[0]
        return {} if device.platform == "cpu" else {"device": device.device_kind}

    def prepare(self, scratch: Path) -> None:
        self._scratch = scratch

    def start(self) -> None:
        options = jax.profiler.ProfileOptions()
        options.python_tracer_level = 0
        _wait_for_devices()
        self._start_trace(self._scratch, profiler_options=options)
        self._is_started = True

    def begin_step(self, number: int) -> None:
        self._step = jax.profiler.TraceAnnotation("train", _r=1, step_num=number)
        self._step.__enter__()

    def end_step(self, is_last: bool) -> None:
        # An accelerator's work is tied to its step later. On the CPU, a step is the time until its mark ends.
        if is_last or jax.default_backend() == "cpu":
            _wait_for_devices()
        self._step.__exit__(None, None, None)

    def stop(self) -> None:
        if self._is_started:
            self._is_started = False
            _wait_for_devices()
            jax.profiler.stop_trace()
        self._step = None

    def export(self) -> Path:
        return next(self._scratch.glob("plugins/profile/*/*.xplane.pb"))

    def _watch_calls(self) -> None:
        """JAX keeps this hook for `jax_debug_nans`, so no function needs wrapping. Old versions lack it."""
        hook = getattr(jax._src.api, "_post_hook_state", None)
        if hook is None or hook.value is not None:
            return

        def after_call(function: Any, args: Any, kwargs: Any, output: Any) -> None:
            self._on_call(
                getattr(function, "_fun", function), lambda: _takes_gradient(function, args, kwargs)
            )

        hook.set_global(after_call)
        hook.set_local(after_call)
        self.hooks.callback(lambda: hook.value is after_call and hook.set_local(None))
        self.hooks.callback(lambda: hook.get_global() is after_call and hook.set_global(None))
        # JAX's own functions switch that debugging off, which would take the hook away for good.
        keeper = SimpleNamespace(
            set_global=lambda other: hook.set_global(other or after_call),
            set_local=lambda other: hook.set_local(other or after_call),
        )
        self.replace(jax._src.api, "_post_hook_state", keeper)

    def _watch_slow_calls(self) -> None:
        """The hook misses a call that compiles, and each call of a function that prints."""
        if (run := getattr(jax._src.pjit, "_run_python_pjit", None)) is None:
            return

        def run_and_report(*args: Any, **kwargs: Any) -> Any:
            result = run(*args, **kwargs)
            # Inside another function's trace, nothing has run yet.
            with suppress(AttributeError, IndexError):
                if jax._src.core.trace_state_clean():
                    self._on_call(args[2], lambda: _has_gradient(args[0].params["jaxpr"]))
            return result

        self.replace(jax._src.pjit, "_run_python_pjit", run_and_report)

    def _watch_compiled_calls(self) -> None:
        call = jax.stages.Compiled.__call__

        def __call__(program: Any, /, *args: Any, **kwargs: Any) -> Any:
            result = call(program, *args, **kwargs)
            self._on_call(program, lambda: "transpose(jvp" in (program.as_text() or ""))
            return result

        self.replace(jax.stages.Compiled, "__call__", __call__)

    def _on_call(self, function: object, takes_gradient: Callable[[], bool]) -> None:
        def updater() -> object:
            if id(function) not in self._takes_gradient:
                self._takes_gradient[id(function)] = takes_gradient()
            return id(function) if self._takes_gradient[id(function)] else None

        self.listener.on_update(self, updater)

    def _watch_step_annotations(self) -> None:
        """The script's own marks say where a step starts. They are not written, since steps cannot overlap."""
        kind = jax.profiler.StepTraceAnnotation
        mark = kind.__init__

        def __init__(annotation: Any, name: str, **details: Any) -> None:
            self.listener.on_update(self, lambda: name if name in self._loops else None)
            self._loops.add(name)
            if self._is_started:
                jax.profiler.TraceAnnotation.__init__(annotation, name)
            else:
                mark(annotation, name, **details)

        self.replace(kind, "__init__", __init__)

    def _watch_other_profilers(self) -> None:
        def start_trace(*args: Any, **kwargs: Any) -> Any:
            self.listener.on_other_profiler()
            return self._start_trace(*args, **kwargs)

        for module in (jax.profiler, jax._src.profiler):
            self.replace(module, "start_trace", start_trace)


def _takes_gradient(function: Any, args: Any, kwargs: Any) -> bool:
    if (getattr(function, "__module__", None) or "").startswith(
        ("jax._src.numpy", "jax._src.random", "jax.numpy")
    ):
        return False
    try:
        # The function has just run, so this finds its trace in the cache.
        program = function.trace(*args, **kwargs).jaxpr
    except Exception:
        return False
    return _has_gradient(program)


def _has_gradient(program: Any) -> bool:
    return any("transpose(" in str(each.source_info.name_stack) for each in _equations(program))


def _equations(program: Any) -> Iterator[Any]:
    for equation in program.eqns:
        yield equation
        for value in equation.params.values():
            for inner in value if isinstance(value, tuple) else (value,):
                if hasattr(inner, "eqns"):
                    yield from _equations(inner)


def _wait_for_devices() -> None:
    """Calls return before their work is done, and the profile must hold that of its own steps only."""
    jax.block_until_ready([array for array in jax.live_arrays() if not array.is_deleted()])


PROFILER = JaxProfiler
