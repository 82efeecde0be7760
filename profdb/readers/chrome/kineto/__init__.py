"""The traces of PyTorch's profiler."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from profdb.io.paging import release_memory
from profdb.io.source import Source
from profdb.model.annotations import optimizers_in
from profdb.model.arrays import Codes
from profdb.model.devices import Hardware, device_rows
from profdb.model.errors import ReadError
from profdb.model.problems import MERGED_RANKS
from profdb.model.profile import Profile, Richness, digest, epoch_clock, settings
from profdb.model.ranks import rank_host, rank_named
from profdb.model.timeline import Label, Timeline
from profdb.readers.chrome.arguments import integer, text
from profdb.readers.chrome.kineto import ascend, collectives, details, kernels, links, merged, modules, shapes
from profdb.readers.chrome.kineto.labels import (
    LEGACY_HOST,
    Labeller,
    is_host_work,
    step_number,
)
from profdb.readers.chrome.kineto.memory import add_memory
from profdb.readers.chrome.trace import Trace, read_traces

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
    return (
        trace.header("schemaVersion") is not None
        or ascend.wrote(trace)
        or any(
            kind.cat in _OWN_CATEGORIES or kind.name.startswith("aten::") or kind.pid == LEGACY_HOST
            for kind in trace.kinds
        )
    )


def profiles_of(trace: Trace, source: Source) -> Iterator[Profile]:
    if ascend.wrote(trace):
        ascend.translate(trace)
    # PyTorch's exporter in Python gives instants a duration, and they would swallow the events after them.
    trace.duration_ps[trace.where(lambda kind: kind.cat == "cpu_instant_event")] = 0
    for own, merged_host in merged.ranks(trace, source):
        job = _job(own)
        if merged_host:
            # The header is that of only one of the ranks.
            job["rank"] = rank_named(merged_host)
        elif job.get("rank") is None and not trace.number:
            job["rank"] = rank_named(source.path)
        profile = _profile(own, job, merged_host or _host(own, job.get("rank"), source), source)
        profile.is_merged = merged_host is not None or any(
            each.code == MERGED_RANKS for each in source.problems
        )
        yield profile
        del profile


def _profile(trace: Trace, job: dict[str, Any], host: str | None, source: Source) -> Profile:
    labeller, labels = Labeller(trace), Codes[Label]()
    label = trace.label_codes(labeller.label, labels)
    if ascend.wrote(trace):
        ascend.add_collectives(trace, labels, label)
    else:
        shapes.add_shapes(trace, labels, label)
        kernels.add_dimensions(trace, labels, label)
    collectives.add_collectives(
        trace, labels, label, job.get("world_size") if job.get("pg_count") == 1 else None
    )
    release_memory(len(label))
    recorded, forward = links.autograd(trace)
    release_memory(len(label))
    details.mark_differentiable(labels, label, recorded)
    timeline = trace.timeline(labeller.track, labels, label)
    timeline.cause, timeline.forward = links.causes(trace, timeline), forward
    modules.name_modules(timeline, labels)
    kernels.add_graphs(trace, timeline)
    timeline.graph_captures = partial(_graph_captures, source, job.get("rank"))
    for event in trace.where(lambda kind: step_number(kind) is not None).tolist():
        if timeline.duration_ps[event]:
            timeline.markers[event] = step_number(trace.kinds[trace.kind[event]]) or 0
    profile = Profile(Richness.CAPTURE, "pytorch", host, format="kineto")
    profile.timeline = timeline
    release_memory(len(label))
    add_memory(trace, source, profile)
    release_memory(len(label))
    base_ns = integer(trace.header("baseTimeNanoseconds")) or 0
    # Older traces count from 1970 whatever base they state. Without any date, the ranks still share a clock.
    profile.clock = epoch_clock(*trace.interval_ns(base_ns)) or trace.interval_ns()
    profile.rank, profile.world_size = job.get("rank"), job.get("world_size")
    profile.identity = digest((profile.clock, trace.origin_us, len(timeline), int(timeline.start_ps.sum())))
    profile.add("devices", device_rows(timeline, _hardware(trace, timeline)))
    stated = {name: text(trace.header(name)) for name in _SETTINGS}
    profile.describe(settings(stated | {"optimizer": optimizers_in(kind.name for kind in trace.kinds)} | job))
    return profile


def _graph_captures(source: Source, rank: int | None) -> Iterator[Timeline]:
    """Every rank captures the same graphs, so another's traces do where this one has none."""
    ranks = {name: rank_named(name) for name in sorted(source.companions)}
    wanted = rank if rank in ranks.values() else next(iter(ranks.values()), None)
    for capture in (source.companions[name] for name, its in ranks.items() if its == wanted):
        try:
            for trace in read_traces(capture):
                yield from (each.timeline for each in profiles_of(trace, capture) if each.timeline)
        except ReadError as error:
            source.report(
                "warning", "unreadable", f"gets no ops for its graphs from {capture.path}, which {error}"
            )


def _job(trace: Trace) -> dict[str, Any]:
    """Read by pattern, since the process groups that follow are often invalid JSON."""
    stated = re.search(r'"distributedInfo"\s*:\s*\{([^\[{}]*)', trace.outside)
    members = re.findall(
        r'"(backend|rank|world_size|pg_count)"\s*:\s*"?([\w:,]*\w)', stated[1] if stated else ""
    )
    return {name: value if name == "backend" else integer(value.partition(",")[0]) for name, value in members}


def _host(trace: Trace, rank: int | None, source: Source) -> str | None:
    if rank is not None:
        return rank_host(rank)
    machine = text(trace.header("host_name"))
    if trace.number:
        pid = next((kind.pid for kind in trace.kinds if is_host_work(kind)), "")
        name = f"process {pid}" if pid.isdecimal() else f"trace {trace.number}"
        return f"{machine} {name}" if machine else name
    # TensorBoard's handler writes `<worker>.<time>.pt.trace.json`, and Ascend's a folder for each worker.
    worker = re.fullmatch(r"(.+?)(?:_step_?\d+)?\.\d+\.pt\.trace\.json", source.name) or re.search(
        r"(?:^|/)([^/]+?)(?:_\d{14,})?_ascend_pt/", source.path
    )
    return worker[1] if worker else machine


def _hardware(trace: Trace, timeline: Timeline) -> dict[str, Hardware]:
    listed = trace.header("deviceProperties")
    known = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    by_number = {text(each.get("id")): each for each in known}
    described = {}
    for device in {track.device for track in timeline.tracks} if known else ():
        stated = by_number.get(device.partition(":")[2], known[0])
        major, minor = integer(stated.get("computeMajor")), integer(stated.get("computeMinor"))
        described[device] = Hardware(
            name=text(stated.get("name")),
            capability=(major, minor or 0) if major else None,
            cores=integer(stated.get("numSms")),
            memory_bytes=integer(stated.get("totalGlobalMem")),
        )
    return described
