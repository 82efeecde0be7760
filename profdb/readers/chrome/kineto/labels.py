"""What each kind of event in a PyTorch trace is, and which track it lies on."""

import re

from profdb.model.annotations import annotation_label, annotation_phase, op_label
from profdb.model.categories import COPY
from profdb.model.collectives import collective_kind
from profdb.model.compiling import is_compiling
from profdb.model.profile import CPU
from profdb.model.timeline import Label, Role, Track, TrackKind, compiling
from profdb.readers.chrome.trace import Kind, Trace

_DEVICE_WORK = (
    "kernel",
    "gpu_memcpy",
    "gpu_memset",
    "memcpy",
    "memset",
    "mtia_ccp_events",
    "concurrent_kernel",
)
# On a device, but no work of its own.
DEVICE_SPAN = "gpu_user_annotation"
_DEVICE_SPANS = (DEVICE_SPAN, "cuda_sync", "cuda_profiler_range")
# The profiler before Kineto timed each op on the GPU too, and has a process for each side.
LEGACY_HOST, _LEGACY_DEVICE = "CPU functions", "CUDA functions"
_HOST_WORK = ("cpu_op", "operator", "user_annotation", "")
_STEP = re.compile(r"ProfilerStep#(\d{1,18})")


def is_device_work(kind: Kind) -> bool:
    return kind.ph == "X" and kind.cat.lower() in _DEVICE_WORK


def is_legacy_device_op(kind: Kind) -> bool:
    return kind.is_span and kind.pid == _LEGACY_DEVICE


def is_runtime(kind: Kind) -> bool:
    return kind.is_span and kind.cat.lower().endswith(("runtime", "driver"))


def is_host_work(kind: Kind) -> bool:
    return kind.is_span and kind.cat.lower() in _HOST_WORK and kind.pid != _LEGACY_DEVICE


def is_host_collective(kind: Kind) -> bool:
    """A backend's annotation, such as `nccl:all_reduce`, is one. A user's is not, whatever its name."""
    is_users = kind.cat == "user_annotation" and not re.match(r"[a-z]+:\w", kind.name)
    return is_host_work(kind) and not is_users and collective_kind(kind.name) is not None


def step_number(kind: Kind) -> int | None:
    found = _STEP.fullmatch(kind.name) if is_host_work(kind) else None
    return int(found[1]) if found else None


class Labeller:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        # Before 2022, annotations were listed as ops.
        self._marks_annotations = any(kind.cat == "user_annotation" for kind in trace.kinds)

    def track(self, kind: Kind) -> Track:
        thread = self._trace.thread(kind)
        if is_legacy_device_op(kind):
            return Track(f"GPU:{kind.tid}", "device", _LEGACY_DEVICE)
        if not is_device_work(kind) and kind.cat not in _DEVICE_SPANS:
            return Track(CPU, "host", thread, TrackKind.OVERLAPPING if kind.is_async else TrackKind.NESTED)
        stated = re.fullmatch(r"(\w+) (\d+)", self._trace.names.get(("process_labels", kind.pid), ""))
        device = f"{stated[1].upper()}:{stated[2]}" if stated else f"GPU:{kind.pid.rpartition(' ')[2] or 0}"
        stream = f"stream {thread}" if thread.isdecimal() else thread
        if is_device_work(kind):
            return Track(device, "device", stream, TrackKind.SERIAL)
        return Track(device, "device", f"{stream} ({kind.cat})", TrackKind.OVERLAPPING)

    def label(self, kind: Kind) -> Label:
        name = kind.name
        if is_device_work(kind):
            is_copy = kind.cat.lower().endswith(("memcpy", "memset"))
            return Label(name, Role.KERNEL, kernel=name, category=COPY if is_copy else None)
        if kind.cat == "cuda_profiler_range":
            # With hardware counters on, these stand in for kernels, but their times are not real.
            return Label(name, Role.ASYNC)
        if is_runtime(kind):
            return Label(name, Role.RUNTIME, op=name, op_type=name, category="runtime")
        if kind.cat == "python_function":
            return annotation_label(name) if name.startswith("nn.Module: ") else Label(name, Role.FRAME)
        if is_legacy_device_op(kind) and not (self._is_annotation(kind) or _STEP.fullmatch(name)):
            return Label(name, Role.OP, op=name, op_type=name)
        if not is_host_work(kind) or step_number(kind) is not None:
            return Label(name)
        if is_compiling(name):
            return compiling(name)
        if self._is_annotation(kind) and not is_host_collective(kind):
            return annotation_label(name)
        return op_label(name)

    def _is_annotation(self, kind: Kind) -> bool:
        if self._marks_annotations:
            return kind.cat == "user_annotation"
        name = kind.name
        return bool(annotation_phase(name) or name.startswith(("enumerate(", "##", "nn.Module: ")))
