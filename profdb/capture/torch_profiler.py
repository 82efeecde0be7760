"""Profiling PyTorch. A step ends with an optimizer's update."""

from __future__ import annotations

import gzip
import sys
from contextlib import ExitStack
from importlib import import_module
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any
from weakref import WeakSet

from .module_spans import module_spans
from .profiler import Listener, Profiler
from .trace_edges import cut_at, with_spans_ended

torch: Any = sys.modules["torch"]


class TorchProfiler(Profiler):
    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self._optimizers: WeakSet[Any] = WeakSet()
        self._updating: set[int] = set()
        self._other_profilers: WeakSet[Any] = WeakSet()
        self._is_preparing = self._is_started = False
        self._profile: Any = None
        self._spans = ExitStack()
        self._open_step: tuple[str, Any] | None = None
        self._watch_optimizers()
        self._watch_other_profilers()

    def is_in_use(self) -> bool:
        return True

    def is_taken(self) -> bool:
        return bool(self._other_profilers or torch.autograd._profiler_enabled())

    def rank_and_world_size(self) -> tuple[int, int]:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return torch.distributed.get_rank(), torch.distributed.get_world_size()
        return 0, 1

    def context(self) -> dict[str, Any]:
        tags = {"threads": torch.get_num_threads()}
        if torch.cuda.is_initialized():
            tags["device"] = torch.cuda.get_device_name()
            tags["version"] = {
                "cuda": torch.version.cuda,
                "hip": torch.version.hip,
                "cudnn": torch.backends.cudnn.version(),
            }
        return tags

    def prepare(self, scratch: Path) -> None:
        self._scratch, self._open_step, self._is_preparing = scratch, None, True
        try:
            profile = torch.profiler.profile(record_shapes=True, profile_memory=True)
            profile.prepare_trace()
        finally:
            self._is_preparing = False
        self._profile, self._is_started = profile, False
        self._spans.enter_context(module_spans(list(self._optimizers), self.listener.on_too_many_events))

    def start(self) -> None:
        self._profile.start_trace()
        self._is_started = True

    def begin_step(self, number: int) -> None:
        name = f"ProfilerStep#{number}"
        self._open_step = name, torch.autograd._record_function_with_args_enter(name)

    def end_step(self, is_last: bool) -> None:
        if self._open_step:
            torch.autograd._record_function_with_args_exit(self._open_step[1])
        self._open_step = None

    def stop(self) -> None:
        self._spans.close()
        self._unfinished_step = self._open_step[0] if self._open_step else None
        self.end_step(is_last=True)
        if not self._is_started:
            # A prepared profiler cannot be released in any other way.
            self.start()
        self._profile.stop_trace()

    def export(self) -> Path:
        plain, packed = self._scratch / "trace.json", self._scratch / "trace.json.gz"
        profile, self._profile = self._profile, None
        profile.export_chrome_trace(str(plain))
        with plain.open("rb") as source, mmap(source.fileno(), 0, access=ACCESS_READ) as whole:
            trace: bytes | mmap = whole
            if self._unfinished_step:
                trace = "".join(cut_at(str(whole, "utf-8", "replace"), self._unfinished_step)).encode()
            with gzip.open(packed, "wb", compresslevel=1) as target:
                target.writelines(with_spans_ended(trace))
        return packed

    def _watch_optimizers(self) -> None:
        def before(optimizer: Any, *arguments: Any) -> None:
            self._updating.add(id(optimizer))

        def after(optimizer: Any, *arguments: Any) -> None:
            self.listener.on_update(self, lambda: self._updater(optimizer))

        # They stay until the capture closes: PyTorch fails if a hook goes while it calls them.
        module = import_module("torch.optim.optimizer")
        self.hooks.enter_context(module.register_optimizer_step_pre_hook(torch._disable_dynamo(before)))
        self.hooks.enter_context(module.register_optimizer_step_post_hook(torch._disable_dynamo(after)))

    def _updater(self, optimizer: Any) -> object:
        # A subclass's update can call its parent's, and then the hooks run twice.
        if id(optimizer) not in self._updating:
            return None
        self._updating.remove(id(optimizer))
        self._optimizers.add(optimizer)
        # An update from a gradient's hook is in the middle of the backward pass, and often on another thread.
        return id(optimizer) if torch._C._current_graph_task_id() < 0 else None

    def _watch_other_profilers(self) -> None:
        """Only one can run, and the script would crash on starting its own."""
        kind = torch.autograd.profiler.profile
        prepare, leave = kind._prepare_trace, kind.__exit__

        def _prepare_trace(profile: Any, *args: Any, **kwargs: Any) -> Any:
            if not self._is_preparing:
                self.listener.on_other_profiler()
                self._other_profilers.add(profile)
            return prepare(profile, *args, **kwargs)

        def __exit__(profile: Any, *error: Any) -> Any:
            self._other_profilers.discard(profile)
            return leave(profile, *error)

        self.replace(kind, "_prepare_trace", _prepare_trace)
        self.replace(kind, "__exit__", __exit__)


PROFILER = TorchProfiler
