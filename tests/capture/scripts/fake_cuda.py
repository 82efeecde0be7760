"""A stand-in for `torch.cuda` and its profiler, which notes each rule of a GPU that is broken."""

import os
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch


class Gpus:
    def __init__(self, used, version):
        self.used, self.version = used, version
        self.broken = []
        self.current, self.queued = 0, set()
        self.is_capturing = self.is_tracing = self.is_attached = False
        self.has_graphs = self.was_detached = self.is_detaching = False

    def launch(self):
        if not self.is_capturing:
            self.queued |= set(self.used)

    def synchronize(self, device=None):
        device = self.current if device is None else device
        self.forbid(not self.used, "CUDA was initialised")
        self.forbid(device not in self.used, f"a context was made on GPU {device}")
        self.forbid(self.is_capturing, "it waited while a graph was being captured")
        self.queued.discard(device)
        if self.is_detaching:
            self.is_attached = self.is_detaching = False
            self.was_detached = True

    @contextmanager
    def device(self, index):
        before, self.current = self.current, index
        yield
        self.current = before

    def prepare(self, activities):
        self.is_tracing = activities is None or torch.profiler.ProfilerActivity.CUDA in activities
        self.forbid(self.is_tracing and not self.used, "CUDA was initialised")
        self.forbid(self.is_detaching, "CUPTI was attached while it was being detached")
        self.forbid(self.was_detached and self.has_graphs and self.version < "12.6", "CUPTI crashed")
        self.is_attached |= self.is_tracing

    def stop(self):
        if self.is_tracing:
            self.synchronize()
            self.forbid(self.queued, "kernels were dropped")
            self.is_tracing, self.is_detaching = False, os.environ.get("TEARDOWN_CUPTI") == "1"

    def forbid(self, condition, rule):
        if condition:
            self.broken.append(rule)


def graph_class(gpus):
    class CUDAGraph:
        def capture_begin(self):
            gpus.forbid(gpus.is_detaching, "CUPTI was detached in a graph's capture")
            gpus.is_capturing = gpus.has_graphs = True

        def capture_end(self):
            gpus.is_capturing = False

        def replay(self):
            gpus.launch()
            torch.zeros(1)

    return CUDAGraph


def profile_class(gpus):
    class Profile(torch.profiler.profile):
        def __init__(self, activities=None, **options):
            super().__init__(activities=[torch.profiler.ProfilerActivity.CPU], **options)
            self.asked_for, self.was_queued = activities, False

        def prepare_trace(self):
            gpus.prepare(self.asked_for)
            super().prepare_trace()

        def start_trace(self):
            self.was_queued = gpus.is_tracing and bool(gpus.queued)
            super().start_trace()

        def stop_trace(self):
            gpus.stop()
            super().stop_trace()

        def export_chrome_trace(self, path):
            gpus.forbid(self.was_queued, "kernels came without their launches")
            super().export_chrome_trace(path)

    return Profile


@contextmanager
def fake_cuda(used=(1, 2), version="12.8"):
    """Four GPUs, of which the script uses some."""
    gpus = Gpus(used, version)
    cuda = SimpleNamespace(
        is_initialized=lambda: bool(used),
        device_count=lambda: 4,
        current_device=lambda: gpus.current,
        get_device_name=lambda: "Stand-in",
        memory_reserved=lambda device: 2**20 * (device in used),
        is_current_stream_capturing=lambda: (
            gpus.forbid(not used, "CUDA was initialised") or gpus.is_capturing
        ),
        synchronize=gpus.synchronize,
        device=gpus.device,
        CUDAGraph=graph_class(gpus),
    )
    with ExitStack() as patches:
        patches.enter_context(patch.multiple(torch.cuda, **vars(cuda)))
        patches.enter_context(patch.object(torch.profiler, "profile", profile_class(gpus)))
        patches.enter_context(patch.object(torch.version, "cuda", version))
        yield gpus
    gpus.forbid(gpus.is_detaching, "the process ended while CUPTI was being detached")
    gpus.forbid("TEARDOWN_CUPTI" in os.environ, "the environment stayed changed")
