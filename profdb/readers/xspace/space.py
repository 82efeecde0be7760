"""From an XSpace's bytes to its profile."""

import numpy as np
from google.protobuf.message import DecodeError

from profdb.io.source import Source
from profdb.io.wire import WireError
from profdb.model.devices import Hardware, device_rows
from profdb.model.errors import ReadError
from profdb.model.problems import LOST_KERNELS
from profdb.model.profile import PS_PER_NS, Profile, epoch_clock
from profdb.model.ranks import rank_host, rank_named
from profdb.model.tables import Row
from profdb.model.timeline import Label, Role, Timeline
from profdb.readers.shared.proto import messages
from profdb.readers.shared.xla.buffers import Allocation, holder_rows, peak_rows
from profdb.readers.xspace.events import Gathered
from profdb.readers.xspace.hardware import hardware_of, setting_rows
from profdb.readers.xspace.hlo import Programs
from profdb.readers.xspace.links import Linker
from profdb.readers.xspace.memory import memory_events
from profdb.readers.xspace.planes import Space, as_number


def read_space(source: Source, profile: Profile) -> None:
    gathered, hardware, plan = _gather(source, profile)
    if not len(gathered):
        source.report("warning", "no_events", "has no events. Did any work run while the profiler was on?")
        return
    profile.timeline = timeline = gathered.timeline()
    Linker(gathered, timeline).link()
    profile.add("devices", device_rows(timeline, hardware))
    profile.memory = memory_events(gathered, timeline)
    if plan:
        _add_plan(profile, timeline, *plan)
    profile.framework = profile.framework or _framework(timeline.labels)
    if (origin := gathered.origin_ns) is not None:
        profile.clock = epoch_clock(origin, origin + int(timeline.start_ps.max()) // PS_PER_NS)


def _add_plan(profile: Profile, timeline: Timeline, program: str, allocations: list[Allocation]) -> None:
    """Every device that runs a program holds the same, so the first stands for all."""
    is_its = np.array([label.program == program and label.op is not None for label in timeline.labels])
    device = timeline.tracks[timeline.track[is_its[timeline.label].argmax()]].device
    profile.add("memory_peaks", peak_rows(allocations, device))
    profile.add("allocations", holder_rows(allocations, device))


def _gather(
    source: Source, profile: Profile
) -> tuple[Gathered, dict[str, Hardware], tuple[str, list[Allocation]] | None]:
    """Everything that needs the file's bytes, so that they can go before the events are related."""
    content = source.content()
    try:
        space = Space(content)
        if not space.planes and not space.errors:
            raise ReadError("is no XSpace: it has no planes.")
        environment, metadata = space.plane("Task Environment"), space.plane("/host:metadata")
        start_ns = as_number(environment.stats.get("profile_start_time")) if environment else None
        programs = Programs(metadata, source)
        origin_ns = int(start_ns) if start_ns else None
        gathered = Gathered(space.planes, programs, origin_ns, source.on_progress)
    except (WireError, DecodeError) as error:
        raise messages.undecodable(content, source) from error
    for code, reports in (("tracer_error", space.errors), ("tracer_warning", space.warnings)):
        for report in reports[:100]:
            source.report("warning", code, f"may lack events. The profiler reported: {report[:500]}")
    if any("dropped" in report.lower() for report in (*space.errors, *space.warnings)):
        message = "lacks work that its tracer dropped, so its speed is not judged. Profile fewer steps."
        source.report("warning", LOST_KERNELS, message)
    named_host = source.name.removesuffix(".xplane.pb") if source.name.endswith(".xplane.pb") else None
    # Processes on one machine state the same host, so a rank in the path goes first.
    profile.rank = rank_named(source.path)
    profile.host = (
        next(iter(space.hostnames), named_host) if profile.rank is None else rank_host(profile.rank)
    )
    profile.framework = "jax" if metadata and "jax_version" in metadata.stats else None
    profile.describe(setting_rows(space.planes))
    profile.add("instructions", _instructions(gathered.labels.items))
    hardware = {plane.device: hardware_of(plane) for plane in space.planes if plane.device}
    return gathered, hardware, programs.largest_plan()


def _instructions(labels: list[Label]) -> list[Row]:
    """Devices run the same programs, so each instruction is listed once."""
    columns = ("program", "op", "op_type", "category", "scope", "source_line", "expression")
    rows = {
        (label.program, label.op): {name: getattr(label, name) for name in columns}
        | {"flops": float(flops) if (flops := dict(label.costs).get("flops")) is not None else None}
        for label in labels
        if label.role in (Role.OP, Role.KERNEL, Role.OFFLOADED) and label.program
    }
    return list(rows.values())


def _framework(labels: list[Label]) -> str | None:
    if any(
        label.name.startswith(("PjitFunction", "PmapFunction")) or "jit(" in (label.scope or "")
        for label in labels
    ):
        return "jax"
    runs_graphs = ("ExecutorState::", "EagerExecute", "SessionRun", "FunctionRun")
    return "tensorflow" if any(label.name.startswith(runs_graphs) for label in labels) else None
