"""The rules of a GPU under a profiler. None of this initialises a device that the script has not."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from ...messages import say_once

torch: Any = sys.modules["torch"]

_TEARDOWN = "TEARDOWN_CUPTI"
# Before this, a job with CUDA graphs can crash when CUPTI is detached and attached again.
_SAFE_CUDA = (12, 6)
# CUPTI is detached by another thread, at the next call of CUDA after that thread has got ready.
_TEARDOWN_SECONDS = 0.1


def accelerators() -> list[Any]:
    """The modules, such as `torch.cuda`, of those that the script has initialised."""
    names = ("cuda", "xpu", "mtia", "hpu", torch._C._get_privateuse1_backend_name())
    modules = (vars(torch).get(name) for name in names)
    return [each for each in modules if hasattr(each, "is_initialized") and each.is_initialized()]


def wait_for_devices() -> None:
    for module in accelerators():
        for device in _in_use(module):
            module.synchronize(device)


def on_a_used_device() -> AbstractContextManager[object]:
    """A profiler that stops waits for the current GPU, which would take memory on one that the job does not use."""
    used = _in_use(torch.cuda) if torch.cuda.is_initialized() else []
    is_fine = not used or torch.cuda.current_device() in used
    return nullcontext() if is_fine else torch.cuda.device(used[0])


def is_stream_capturing() -> bool:
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


class Cupti:
    """NVIDIA's tracing library. It slows a job down by 10 to 20% for as long as it stays attached."""

    def __init__(self) -> None:
        self.has_graphs = self._was_detached = False

    def check_attachable(self) -> None:
        if self._was_detached and not self._is_safe():
            raise RuntimeError("the job has begun to use CUDA graphs, with which CUDA before 12.6 may crash")

    @contextmanager
    def detached_after(self, is_quiet: bool) -> Iterator[None]:
        """Around the stop of a profiler."""
        if not torch.cuda.is_initialized() or torch.version.hip or os.environ.get(_TEARDOWN) == "1":
            yield
        elif _TEARDOWN in os.environ or not self._is_safe():
            yield
            why = f"{_TEARDOWN} is set" if self._is_safe() else "it uses CUDA graphs with a CUDA before 12.6"
            if not is_quiet:
                say_once(
                    f"CUPTI stays attached to the job, since {why}. That can slow the steps down by 10 to 20% "
                    "until the job ends. `profdb record --stop` makes a short run just for the profile."
                )
        else:
            os.environ[_TEARDOWN], self._was_detached = "1", True
            try:
                yield
                # Left under way, it could meet a graph's capture, the next window or the process's end.
                time.sleep(_TEARDOWN_SECONDS)
                wait_for_devices()
                time.sleep(_TEARDOWN_SECONDS)
            finally:
                os.environ.pop(_TEARDOWN, None)

    def _is_safe(self) -> bool:
        version = tuple(map(int, (torch.version.cuda or "0").split(".")[:2]))
        return version >= _SAFE_CUDA or not self.has_graphs


def _in_use(module: Any) -> list[int]:
    """To wait for any other would make a context on it."""
    devices = range(module.device_count())
    if not hasattr(module, "memory_reserved"):
        return [module.current_device()]
    return [device for device in devices if module.memory_reserved(device)]
