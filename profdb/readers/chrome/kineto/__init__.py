"""The traces of PyTorch's profiler."""

import re
from typing import Any

from profdb.model.arrays import Codes
from profdb.model.profile import CPU, Profile, Richness, digest, epoch_clock, settings
from profdb.model.tables import Row
from profdb.model.timeline import Label, Timeline
from profdb.readers.chrome.arguments import integer, text
from profdb.readers.chrome.kineto import collectives, details, links
from profdb.readers.chrome.kineto.labels import Labeller, step_number
from profdb.readers.chrome.kineto.memory import memory_events
from profdb.readers.chrome.trace import Trace
from profdb.readers.shared.source import Source

_OWN_CATEGORIES = (
    "cpu_op",
    "Operator",
    "user_annotation",
    "cuda_runtime",
    "kernel",
    "Kernel",
    "python_function",
)
_SETTINGS = (
    *("host_name", "cuda_runtime_version", "cuda_driver_version", "cupti_version", "hip_runtime_version"),
    *("roctracer_version", "record_shapes", "profile_memory", "with_stack", "with_modules"),
)


def wrote(trace: Trace) -> bool:
    return trace.header("schemaVersion") is not None or any(
        kind.cat in _OWN_CATEGORIES or kind.name.startswith("aten::") for kind in trace.kinds
    )


def profile_of(trace: Trace, source: Source) -> Profile:
    labeller, labels = Labeller(trace), Codes[Label]()
    label = trace.label_codes(labeller.label, labels)
    job = _job(trace)
    details.add_flops(trace, labels, label)
    collectives.add_collectives(
        trace, labels, label, job.get("world_size") if job.get("pg_count") == 1 else None
    )
    recorded, forward = links.autograd(trace)
    details.mark_differentiable(labels, label, recorded)
    timeline = trace.timeline(labeller.track, labels, label)
    timeline.cause, timeline.forward = links.causes(trace, timeline), forward
    for event in trace.where(lambda kind: step_number(kind) is not None).tolist():
        if timeline.duration_ps[event]:
            timeline.markers[event] = step_number(trace.kinds[trace.kind[event]]) or 0
    profile = Profile(Richness.CAPTURE, "pytorch", _host(trace, job, source.name), format="kineto")
    profile.timeline, profile.memory = timeline, memory_events(trace, source)
    base_ns = integer(trace.header("baseTimeNanoseconds")) or 0
    # Older traces count from 1970 whatever base they state. Without any date, the ranks still share a clock.
    profile.clock = epoch_clock(*trace.interval_ns(base_ns)) or trace.interval_ns()
    profile.rank, profile.world_size = job.get("rank"), job.get("world_size")
    profile.identity = digest((profile.clock, trace.origin_us, len(timeline), int(timeline.start_ps.sum())))
    profile.add("devices", _devices(trace, timeline))
    profile.describe(settings({name: text(trace.header(name)) for name in _SETTINGS} | job))
    return profile


def _job(trace: Trace) -> dict[str, Any]:
    """Read by pattern, since the process groups that follow are often invalid JSON."""
    stated = re.search(r'"distributedInfo"\s*:\s*\{([^\[{}]*)', trace.outside)
    members = re.findall(
        r'"(backend|rank|world_size|pg_count)"\s*:\s*"?([\w:,]*\w)', stated[1] if stated else ""
    )
    return {name: value if name == "backend" else integer(value.partition(",")[0]) for name, value in members}


def _host(trace: Trace, job: dict[str, Any], file_name: str) -> str | None:
    named = re.search(r"rank[-_]?(\d{1,9})", file_name)
    if (rank := job.get("rank")) is not None or named:
        return f"rank {rank if rank is not None or not named else int(named[1])}"
    # TensorBoard's handler writes `<worker>.<time>.pt.trace.json`.
    worker = re.fullmatch(r"(.+?)(?:_step_?\d+)?\.\d+\.pt\.trace\.json", file_name)
    return worker[1] if worker else text(trace.header("host_name"))


def _devices(trace: Trace, timeline: Timeline) -> list[Row]:
    listed = trace.header("deviceProperties")
    known = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    by_number = {text(each.get("id")): each for each in known}
    rows = []
    for device in dict.fromkeys(track.device for track in timeline.tracks if track.side == "device"):
        kind, _, number = device.partition(":")
        stated = by_number.get(number, known[0] if known else {})
        memory_bytes = integer(stated.get("totalGlobalMem"))
        rows.append({"device": device, "device_type": _model(stated) or kind, "memory_bytes": memory_bytes})
    return rows or [{"device": CPU, "device_type": CPU}]


def _model(properties: dict[str, Any]) -> str | None:
    name = text(properties.get("name"))
    if name not in (None, "AMD Radeon Graphics"):
        return name
    # ROCm often gives no model, but each Instinct chip has its own architecture and count of compute units.
    chip = tuple(integer(properties.get(key)) for key in ("computeMajor", "computeMinor", "numSms"))
    models = {(9, 0, 120): "MI100", (9, 0, 104): "MI210/MI250", (9, 0, 110): "MI250X", (9, 4, 228): "MI300A"}
    model = (models | {(9, 4, 304): "MI300X"}).get(chip)  # type: ignore[arg-type]
    return f"AMD Instinct {model}" if model else name
