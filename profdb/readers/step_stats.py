"""TensorFlow 1's RunMetadata and StepStats, as binary, text or JSON."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from profdb.io import wire
from profdb.io.source import Source
from profdb.model.arrays import Codes
from profdb.model.devices import device_rows
from profdb.model.errors import ReadError
from profdb.model.profile import PS_PER_NS, Profile, Richness, epoch_clock
from profdb.model.tables import Row
from profdb.model.timeline import Label, Timeline, Track, since_first
from profdb.readers.shared.proto import messages
from profdb.readers.shared.reader import Reader
from profdb.readers.shared.xla.names import device_name, traced_step
from profdb.readers.shared.xla.tf1_devices import Devices, step_starts

_DEVICE_STARTS = (b"/job:", b"/device:", b"/gpu:", b"/cpu:", b"/host:")
_OP_TYPE = re.compile(r" = (\w+)\(")
_MOST_NS = 2**62


def _read(source: Source) -> Iterator[Profile]:
    stats = _step_stats(source)
    nodes = [(each.device, node) for each in stats.dev_stats for node in each.node_stats]
    if untimed := sum(not 0 < _start_ns(node) < _MOST_NS for _, node in nodes):
        message = (
            f"has {untimed:,} of {len(nodes):,} nodes with a zero or impossible timestamp, now left out."
        )
        source.report("warning", "implausible_time", message)
        nodes = [(device, node) for device, node in nodes if 0 < _start_ns(node) < _MOST_NS]
    if not nodes:
        raise ReadError("has no step stats. Run the step with trace_level=FULL_TRACE.", "empty")
    devices = Devices(device for device, _ in nodes)
    tracks: Codes[Track] = Codes()
    labels: Codes[Label] = Codes()
    track, label, start, duration = np.array(
        [
            (
                tracks(devices.track(name, node.thread_id)),
                labels(_label(devices, name, node)),
                *_times_ns(node),
            )
            for name, node in nodes
        ],
        np.int64,
    ).T
    timeline = Timeline(tracks.items, labels.items, track, label, *since_first(start, duration, PS_PER_NS))
    starts_ps = timeline.start_ps.tolist()
    sources = [
        (name, at) for (name, node), at in zip(nodes, starts_ps, strict=True) if node.node_name == "_SOURCE"
    ]
    timeline.step_starts = step_starts(step := traced_step(source.name), sources)
    clock = epoch_clock(int(start.min()), int(start.max()))
    profile = Profile(Richness.CAPTURE, "tensorflow", timeline=timeline, clock=clock)
    profile.add("devices", device_rows(timeline))
    ends_ps = (timeline.start_ps + timeline.duration_ps).tolist()
    _add_memory(
        profile,
        step,
        [(*each, labels.items[c], at) for each, c, at in zip(nodes, label, ends_ps, strict=True)],
    )
    yield profile


def _step_stats(source: Source) -> Any:
    is_binary_stats = wire.first_content(source.head, 1, 1).startswith(_DEVICE_STARTS)
    if is_binary_stats or messages.opens_with(source, "dev_stats"):
        return messages.parse(source, "step_stats.StepStats")
    return messages.parse(source, "step_stats.RunMetadata").step_stats


def _start_ns(node: Any) -> int:
    return int(node.all_start_nanos or node.all_start_micros * 1000)


def _times_ns(node: Any) -> tuple[int, int]:
    duration = node.all_end_rel_nanos or (node.all_end_rel_micros or node.op_end_rel_micros) * 1000
    return _start_ns(node), max(min(duration, _MOST_NS), -_MOST_NS)


def _label(devices: Devices, device: str, node: Any) -> Label:
    named, _, kernel = node.node_name.partition("@@")
    name, _, op_type = named.partition("#")[0].partition(":")
    if stated := _OP_TYPE.search(node.timeline_label):
        op_type = op_type or stated[1]
    label = devices.label(device, name, op_type or None, kernel or None)
    if not node.memory:
        return label
    stats = node.memory_stats
    amounts = {
        "requested_bytes": sum(each.total_bytes for each in node.memory)
        + stats.temp_memory_size
        + stats.persistent_memory_size,
        "peak_bytes": sum(each.peak_bytes for each in node.memory),
        "residual_bytes": sum(each.live_bytes for each in node.memory),
    }
    return label._replace(costs=tuple(amounts.items()))


def _add_memory(profile: Profile, step: int, nodes: list[tuple[str, Any, Label, int]]) -> None:
    outputs: list[Row] = []
    usage: list[Row] = []
    for name, node, label, end_ps in nodes:
        place = {"device": device_name(name), "time_ps": end_ps}
        owner = {"step": step, "op": label.op, "op_type": label.op_type, "scope": label.scope}
        for output in node.output:
            tensor = output.tensor_description
            if (allocation := tensor.allocation_description).requested_bytes:
                described = {
                    "allocator": allocation.allocator_name or None,
                    "slot": output.slot,
                    "shape": f"[{','.join(str(dimension.size) for dimension in tensor.shape.dim)}]",
                    "requested_bytes": allocation.requested_bytes,
                    "allocated_bytes": messages.optional(allocation, "allocated_bytes"),
                }
                outputs.append(place | owner | described)
        usage += [
            place | {"allocator": memory.allocator_name, "in_use_bytes": memory.allocator_bytes_in_use}
            for memory in node.memory
            if memory.allocator_bytes_in_use
        ]
    highest = {
        (row["device"], row["allocator"]): row for row in sorted(usage, key=lambda row: row["in_use_bytes"])
    }
    profile.add("allocations", outputs)
    profile.add("memory_usage", usage)
    profile.add("memory_peaks", (row | {"peak_bytes": row["in_use_bytes"]} for row in highest.values()))


def _recognises(source: Source) -> bool:
    names = (wire.first_content(source.head, *path) for path in ((1, 1, 1), (1, 1)))
    return messages.opens_with(source, "step_stats dev_stats") or any(
        name.startswith(_DEVICE_STARTS) for name in names
    )


READERS = [
    Reader(
        "step-stats",
        "TensorFlow 1's RunMetadata and StepStats.",
        _read,
        _recognises,
        file_names=r"run_?meta(data)?[-_\d]*(\.pb|\.pbtxt)?$",
    )
]
