"""The `trace_view.json` of PyTorch on Ascend NPUs, which tells sides apart by process and not by category."""

import re
from typing import Any

import msgspec

from profdb.model.arrays import Codes, distinct
from profdb.model.categories import COMMUNICATION
from profdb.model.collectives import Collective, collective_kind, gathered_bytes
from profdb.model.tables import Ints
from profdb.model.tensors import dtype_named, size_bytes
from profdb.model.timeline import Label
from profdb.readers.chrome.arguments import integer, text
from profdb.readers.chrome.kineto.labels import DEVICE_SPAN
from profdb.readers.chrome.trace import Kind, Trace

_HARDWARE, _COMMUNICATION = "Ascend Hardware", ("HCCL", "Communication")
# The other tasks wait, signal, or are the pieces of a collective.
_COMPUTING_TASK = re.compile(r"AI_?(CORE|CPU|V|C)|DSA|DVPP|^$")
_PIECE_OF_A_COLLECTIVE = re.compile(r"AivKernel|.*AicpuKernel$")
_GROUP = re.compile(r"Group (.+) Communication")


class _Task(msgspec.Struct, gc=False):
    type: Any = msgspec.field(name="Task Type", default=None)
    count: Any = None
    data_type: Any = None
    rank_size: Any = None


def wrote(trace: Trace) -> bool:
    return _HARDWARE in trace.names.values()


def translate(trace: Trace) -> None:
    """Give each kind the category, and each process the label, that Kineto would."""
    has_collectives = any(trace.process(kind) in _COMMUNICATION for kind in trace.kinds)
    for event, task in trace.arguments(distinct(trace.kind)[1], _Task):
        kind = trace.kinds[code := trace.kind[event]]
        if (process := trace.process(kind)) == _HARDWARE or process in _COMMUNICATION:
            trace.names["process_labels", kind.pid] = f"NPU {_device_number(trace, kind)}"
        if kind.is_span:
            category = _category(trace, kind, text(task.type) or "", has_collectives)
            trace.kinds[code] = kind._replace(cat=category)


def add_collectives(trace: Trace, labels: Codes[Label], label: Ints) -> None:
    transfers = trace.where(lambda kind: kind.cat == "kernel" and trace.process(kind) in _COMMUNICATION)
    for event, task in trace.arguments(transfers, _Task):
        kind = trace.kinds[trace.kind[event]]
        # The name ends in the group's hash and a count, which differs in every step.
        name = re.sub(r"_+\d+(_\d+)*$", "", kind.name)
        spelling = (text(task.data_type) or "").lower().replace("fp", "f")
        size: int | None = size_bytes(max(integer(task.count) or 0, 0), dtype_named(spelling))
        group, group_size = _GROUP.fullmatch(trace.thread(kind)), integer(task.rank_size)
        if size and collective_kind(name) in ("all_gather", "reduce_scatter"):
            size = gathered_bytes(size, group_size)
        stated = Collective(
            name.removeprefix("hcom_"), group[1] if group else None, group_size, integer(size) or None
        )
        plain = labels.items[label[event]]
        label[event] = labels(plain._replace(kernel=name, category=COMMUNICATION, collective=stated))


def _category(trace: Trace, kind: Kind, task_type: str, has_collectives: bool) -> str:
    process = trace.process(kind)
    if process in _COMMUNICATION:
        return DEVICE_SPAN if trace.thread(kind).startswith("Plane") else "kernel"
    if process == _HARDWARE:
        if kind.name.startswith(("MEMCPY", "MEMSET")):
            return "gpu_memcpy"
        repeats = has_collectives and (collective_kind(kind.name) or _PIECE_OF_A_COLLECTIVE.match(kind.name))
        return "kernel" if _COMPUTING_TASK.search(task_type) and not repeats else DEVICE_SPAN
    if kind.cat == "cpu_op" and kind.name.startswith("acl"):
        return "npu_runtime"
    # What has no category is a summary, or CANN's own view of calls that Python's process already lists.
    return kind.cat or "summary"


def _device_number(trace: Trace, kind: Kind) -> int:
    if stated := re.fullmatch(r"NPU (\d{1,4})", trace.names.get(("process_labels", kind.pid), "")):
        return int(stated[1])
    # The process's id is the host's in its high bits, then five bits for the track and five for the device.
    pid = integer(kind.pid) or 0
    return pid % 32 if pid >= 1024 else 0
