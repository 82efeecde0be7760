"""Profiling JAX 0.4.30 and later, which has no optimizer to watch.

A step is a call of a jitted function that takes a gradient, or else of any that is not JAX's own.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ..folder.files import XSPACE_SUFFIX
from ..messages import cause_of, say_once
from ..steps.counting import StepEnd
from .profiler import Listener, Profiler

jax: Any = sys.modules["jax"]
_HOOK_IS_TAKEN = (
    "Calls of jitted functions are not seen while jax_debug_nans or jax_debug_infs is on. "
    "Name the function that is a step with --step-at."
)


class JaxProfiler(Profiler):
    suffix = XSPACE_SUFFIX
    names_lines = True

    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self._kinds: dict[int, StepEnd | None] = {}
        self._loops: set[str] = set()
        self._is_started = False
        self._step: Any = None
        self._start_trace = jax.profiler.start_trace
        # The hooks' frames would otherwise pass for the user's in the metadata of ops.
        jax._src.source_info_util.register_exclusion(__file__)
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

    def wait_for_devices(self) -> None:
        jax.block_until_ready([array for array in jax.live_arrays() if not array.is_deleted()])

    def can_stop(self) -> bool:
        return bool(jax._src.core.trace_state_clean())

    def prepare(self, scratch: Path) -> None:
        self._scratch = scratch

    def start(self) -> None:
        is_old = not hasattr(jax.profiler, "ProfileOptions")
        library = jax._src.lib.xla_client.profiler if is_old else jax.profiler
        options = library.ProfileOptions()
        options.python_tracer_level = 0
        if is_old:
            # Its `start_trace` takes no options, and would trace every call of Python.
            state = jax._src.profiler._profile_state
            state.profile_session, state.log_dir = library.ProfilerSession(options), str(self._scratch)
        else:
            self._start_trace(self._scratch, profiler_options=options)
        self._is_started = True

    def begin_step(self, number: int) -> None:
        self._step = jax.profiler.TraceAnnotation("train", _r=1, step_num=number)
        self._step.__enter__()

    def end_step(self, is_last: bool) -> None:
        # An accelerator's work is tied to its step later. On the CPU, a step is the time until its mark ends.
        if is_last or jax.default_backend() == "cpu":
            self.wait_for_devices()
        self._step.__exit__(None, None, None)

    def stop(self, detach: bool) -> None:
        if self._is_started:
            self._is_started = False
            self.wait_for_devices()
            jax.profiler.stop_trace()
        self._step = None

    def export(self) -> Path:
        return next(self._scratch.glob("plugins/profile/*/*.xplane.pb"))

    def _watch_calls(self) -> None:
        """JAX keeps this hook for `jax_debug_nans`, so no function needs wrapping."""

        def after_call(function: Any, args: Any, kwargs: Any, output: Any) -> None:
            # The function has just run, so this finds its trace in the cache.
            self._on_call(
                getattr(function, "_fun", function),
                lambda: _has_gradient(function.trace(*args, **kwargs).jaxpr),
            )

        hook = getattr(jax._src.api, "_post_hook_state", None)
        if hook is None:
            self._watch_calls_of_old(after_call)
            return
        if hook.value is not None:
            say_once(_HOOK_IS_TAKEN)
            return
        hook.set_global(after_call)
        hook.set_local(after_call)
        self.hooks.callback(lambda: hook.value is after_call and hook.set_local(None))
        self.hooks.callback(lambda: hook.get_global() is after_call and hook.set_global(None))
        # JAX's own functions switch that debugging off, which would take the hook away for good.
        keeper = SimpleNamespace(
            set_global=lambda other: hook.set_global(other or after_call),
            set_local=lambda other: hook.set_local(other or after_call),
        )
        self.hooks.replace(jax._src.api, "_post_hook_state", keeper)

    def _watch_calls_of_old(self, after_call: Callable[..., None]) -> None:
        state = jax._src.lib.jax_jit.global_state()
        if state.post_hook is None:
            self.hooks.replace(state, "post_hook", after_call)
        else:
            say_once(_HOOK_IS_TAKEN)

    def _watch_slow_calls(self) -> None:
        """The hook misses a call that compiles, and each call of a function that prints."""
        name = next(filter(vars(jax._src.pjit).get, ("_run_python_pjit", "_python_pjit_helper")), None)
        if name is None:
            say_once(f"With JAX {jax.__version__}, a call that compiles or prints does not count as a step.")
            return
        run = getattr(jax._src.pjit, name)

        def run_and_report(*args: Any, **kwargs: Any) -> Any:
            result = run(*args, **kwargs)
            # Inside another function's trace, nothing has run yet.
            if jax._src.core.trace_state_clean():
                function = args[2] if name == "_run_python_pjit" else getattr(args[0], "fun", args[0])
                self._on_call(
                    function, lambda: _has_gradient(next(each for each in result if hasattr(each, "eqns")))
                )
            return result

        self.hooks.replace(jax._src.pjit, name, run_and_report)

    def _watch_compiled_calls(self) -> None:
        call = jax.stages.Compiled.__call__

        def __call__(program: Any, /, *args: Any, **kwargs: Any) -> Any:
            result = call(program, *args, **kwargs)
            self._on_call(program, lambda: "transpose(jvp" in (program.as_text() or ""))
            return result

        self.hooks.replace(jax.stages.Compiled, "__call__", __call__)

    def _on_call(self, function: object, takes_gradient: Callable[[], bool]) -> None:
        self.listener.on_call()
        if id(function) not in self._kinds and self.listener.counts(StepEnd.UPDATE):
            self._kinds[id(function)] = _kind_of(function, takes_gradient)
        if (kind := self._kinds.get(id(function))) is not None:
            self.listener.on_step(self, kind, id(function))

    def _watch_step_annotations(self) -> None:
        """The script's own marks say where a step starts. They are not written, since steps cannot overlap."""
        kind = jax.profiler.StepTraceAnnotation
        mark = kind.__init__

        def __init__(annotation: Any, name: str, **details: Any) -> None:
            if name in self._loops:
                self.listener.on_step(self, StepEnd.UPDATE, name)
            self._loops.add(name)
            if self._is_started:
                jax.profiler.TraceAnnotation.__init__(annotation, name)
            else:
                mark(annotation, name, **details)

        self.hooks.replace(kind, "__init__", __init__)

    def _watch_other_profilers(self) -> None:
        def start_trace(*args: Any, **kwargs: Any) -> Any:
            self.listener.on_other_profiler()
            return self._start_trace(*args, **kwargs)

        for module in (jax.profiler, jax._src.profiler):
            self.hooks.replace(module, "start_trace", start_trace)


def _kind_of(function: object, takes_gradient: Callable[[], bool]) -> StepEnd | None:
    module = str(getattr(function, "__module__", None))
    if module.startswith(("jax._src.numpy", "jax._src.random", "jax.numpy")):
        return None
    try:
        if takes_gradient():
            return StepEnd.UPDATE
    except Exception as error:
        say_once(
            f"Calls of {getattr(function, '__name__', 'a jitted function')} are no steps ({cause_of(error)})."
        )
        return None
    is_jaxs_own = module.partition(".")[0] == "jax" and not isinstance(function, jax.stages.Compiled)
    return None if is_jaxs_own else StepEnd.FORWARD


def _has_gradient(program: Any) -> bool:
    """By the levels of the names, since old versions print no transform that has no scope inside."""
    levels = (level for each in _equations(program) for level in each.source_info.name_stack.stack)
    return any(type(level).__name__ == "Transform" and level.name == "transpose" for level in levels)


def _equations(program: Any) -> Iterator[Any]:
    for equation in program.eqns:
        yield equation
        for value in equation.params.values():
            for inner in value if isinstance(value, tuple) else (value,):
                if hasattr(inner, "eqns"):
                    yield from _equations(inner)


PROFILER = JaxProfiler
