"""Profiling PyTorch."""

from __future__ import annotations

import gzip
import sys
from collections.abc import Callable
from contextlib import nullcontext
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any
from weakref import WeakSet

from ...folder.files import TORCH_SUFFIX
from ...messages import say_once
from ..profiler import GraphBreak, Listener, Profiler
from . import devices
from .compiler import uncompiled
from .steps import TorchSteps, is_in_backward
from .trace_edits import corrected, cut_at

torch: Any = sys.modules["torch"]


class TorchProfiler(Profiler):
    suffix = TORCH_SUFFIX

    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self._other_profilers: WeakSet[Any] = WeakSet()
        self._is_preparing = self._is_started = self._has_devices = self._was_used = False
        self._profile: Any = None
        self._open_step: tuple[str, Any] | None = None
        self._unfinished_step: str | None = None
        self._cupti = devices.Cupti()
        self._steps = TorchSteps(self, self._cupti)
        self._watch_other_profilers()

    def is_in_use(self) -> bool:
        return True

    def is_taken(self) -> bool:
        return bool(self._other_profilers or torch.autograd._profiler_enabled())

    def is_capturing(self) -> bool:
        return self._steps.is_capturing()

    def can_stop(self) -> bool:
        """In a backward pass, the thread has only a copy of the profiler's state."""
        return not (self.is_capturing() or is_in_backward() or self._steps.modules.compiler.is_at_work)

    def can_be_inherited(self) -> bool:
        """A child has to stop the profiler that it inherits, and must not call the GPU's driver."""
        return not self._has_devices

    def uncompiled(self, function: Callable[[], None]) -> Callable[[], None]:
        return uncompiled(function)

    def graph_breaks(self) -> list[GraphBreak]:
        return self._steps.modules.compiler.graph_breaks()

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

    def wait_for_devices(self) -> None:
        devices.wait_for_devices()

    def prepare(self, scratch: Path) -> None:
        if not torch.autograd.kineto_available():
            raise RuntimeError("this build of PyTorch has no Kineto, its profiler")
        self._cupti.check_attachable()
        self._scratch, self._open_step, self._has_devices = scratch, None, bool(devices.accelerators())
        self._steps.modules.name_spans(list(self._steps.optimizers))
        # By default, PyTorch traces any GPU that the machine has, and initialises it for that.
        activities = None if self._has_devices else [torch.profiler.ProfilerActivity.CPU]
        self._is_preparing = self._was_used = True
        try:
            self._profile = torch.profiler.profile(
                activities=activities, record_shapes=True, profile_memory=True
            )
            self._profile.prepare_trace()
        except BaseException:
            self._steps.modules.end_spans()
            raise
        finally:
            self._is_preparing = False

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

    def stop(self, detach: bool) -> None:
        self._steps.modules.end_spans()
        self._unfinished_step = self._open_step[0] if self._open_step else None
        self.end_step(is_last=True)
        if self.is_capturing():
            raise RuntimeError("a profiler cannot stop while a CUDA graph is being captured")
        if not self._is_started:
            # A prepared profiler cannot be released in any other way.
            self.start()
        self._is_started = False
        if self._has_devices:
            devices.wait_for_devices()
        elif devices.accelerators() and not self._unfinished_step:
            say_once("The profile has no kernels, since the GPU was first used after it had begun.")
        is_quiet = self.rank_and_world_size()[0] != 0
        detaching = self._cupti.detached_after(is_quiet) if detach and self._has_devices else nullcontext()
        with devices.on_a_used_device(), detaching:
            self._profile.stop_trace()

    def export(self) -> Path:
        plain, packed = self._scratch / "trace.json", self._scratch / "trace.json.gz"
        self._profile.export_chrome_trace(str(plain))
        self.release()
        with plain.open("rb") as source, mmap(source.fileno(), 0, access=ACCESS_READ) as whole:
            trace: bytes | mmap = whole
            if self._unfinished_step:
                trace = "".join(cut_at(str(whole, "utf-8", "replace"), self._unfinished_step)).encode()
            with gzip.open(packed, "wb", compresslevel=1) as target:
                target.writelines(corrected(trace))
        return packed

    def release(self) -> None:
        self._profile = None

    def after_fork(self) -> None:
        self._steps.modules.end_spans()
        self._steps.modules.inside.clear()
        if self._is_started and torch.autograd._profiler_enabled():
            if self._has_devices:
                # The fork came at a moment when the parent could not stop.
                torch.autograd._enable_record_function(False)
            else:
                self.end_step(is_last=True)
                torch.autograd._disable_profiler()
        self._is_started = False
        if self._was_used:
            _exit_without_destructors()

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

        self.hooks.replace(kind, "_prepare_trace", _prepare_trace)
        self.hooks.replace(kind, "__exit__", __exit__)


def _exit_without_destructors() -> None:
    """Kineto's destructor waits for a thread that a forked child does not have.

    These run when Python has finished, the last one first. Only glibc hands them the exit status.
    """
    import ctypes

    library = ctypes.CDLL(None)
    if hasattr(library, "on_exit"):
        library.on_exit(library._exit, None)
        library.on_exit(library.fcloseall, None)


PROFILER = TorchProfiler
