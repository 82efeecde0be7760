"""Work that an accelerator did and its capture lacks. That is reported, and never taken for idle time."""

import re

import numpy as np

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.io.source import Source
from profdb.model import graphs
from profdb.model.activities import Activity, activity_of_call
from profdb.model.arrays import is_among, members, nearest_from, where
from profdb.model.categories import COPY
from profdb.model.compiling import COMPILE
from profdb.model.problems import LOST_KERNELS, MERGED_RANKS, MPS, NO_KERNELS
from profdb.model.profile import CPU
from profdb.model.tables import Ints, Mask
from profdb.model.text import count
from profdb.model.timeline import Allocator, Label, Role

_MPS_OP = re.compile(r"aten::(\w*_)?mps(_|$)")
# PyTorch runs these on GPUs only.
_GPU_OP = re.compile(r"aten::_?(cudnn_|miopen_)(conv|batch|rnn)|aten::\w*(efficient|cudnn)_attention")
# Profilers drop a few kernels at a capture's edges. Below this part of the launches, the figures barely move.
NOTABLE_LOSS = 0.01


def lost_launches(events: Events, allocators: list[Allocator], source: Source) -> Ints:
    """The launches whose kernels are missing, in order of time. Empty if the loss is slight, or total."""
    launches = _launches(events)
    if not _has_device_work(events):
        _report_unseen_device(events, len(launches), allocators, source)
        return launches[:0]
    if not len(launches) or any(problem.code == MERGED_RANKS for problem in source.problems):
        return launches[:0]
    kernels = where(events.with_role(Role.KERNEL))
    is_launch = np.zeros(len(events), np.bool_)
    is_launch[launches] = True
    launch_of_kernel = nearest_from(events.cause[kernels], events.parent, is_launch)
    is_lost = ~is_among(launches, launch_of_kernel.astype(launches.dtype)) & (
        events.start_ps[launches] < _known_until(events, kernels)
    )
    # Where the links are what is missing, the kernels are there without their launches.
    unlinked = (launch_of_kernel < 0) & _computing(events)[kernels] & ~left_over(events)[kernels]
    if np.count_nonzero(is_lost) <= np.count_nonzero(unlinked):
        return launches[:0]
    said = f"lacks the kernels of {np.count_nonzero(is_lost):,} of its {len(launches):,} launches"
    if _lost_share(events, launches, is_lost) < NOTABLE_LOSS:
        source.report("info", "few_lost_kernels", f"{said}, which is too few to matter.")
        return launches[:0]
    source.report(
        "warning",
        LOST_KERNELS,
        f"{said}. The time in which they may have run is not counted as idle, and its speed is not judged. "
        "Profilers drop kernels when their buffers are full, so profile fewer steps.",
    )
    return launches[is_lost]


def left_over(events: Events) -> Mask:
    """The kernels that were launched before the capture began: those ahead of a stream's first known launch."""
    is_older = np.zeros(len(events), np.bool_)
    kernels = where(events.labelled(lambda label: label.role == Role.KERNEL and label.op is None))
    for _, on_device in members(events.unit(kernels)):
        own = kernels[on_device]
        is_linked, start_ps = events.cause[own] >= 0, events.start_ps[own]
        if is_linked.all() or not is_linked.any():
            continue
        for _, on_stream in members(events.timeline.track[own]):
            linked = on_stream[is_linked[on_stream]]
            first_ps = (start_ps[linked] if len(linked) else start_ps[is_linked]).min()
            is_older[own[on_stream]] = start_ps[on_stream] < first_ps
    return is_older


def _launches(events: Events) -> Ints:
    """What a graph captures does not run. A runtime's launch and the driver's inside it are one."""

    def is_launch(label: Label) -> bool:
        launches = graphs.LAUNCHES_KERNEL.match(label.name) or graphs.REPLAYS.match(label.name)
        return label.role == Role.RUNTIME and label.phase != COMPILE and launches is not None

    chosen = events.labelled(is_launch)
    launches = where(chosen)
    launches = launches[nearest_from(events.parent[launches], events.parent, chosen) < 0]
    return launches[np.argsort(events.start_ps[launches], kind="stable")]


def _computing(events: Events) -> Mask:
    return events.labelled(lambda label: label.role in (Role.KERNEL, Role.OP) and label.category != COPY)


def _has_device_work(events: Events) -> bool:
    return bool((_computing(events) & events.on_device).any())


def _known_until(events: Events, kernels: Ints) -> int:
    """Later launches may have been queued still when the capture stopped."""
    launched = events.cause[kernels]
    syncs = where(
        events.labelled(
            lambda label: label.role == Role.RUNTIME and activity_of_call(label.name) == Activity.SYNC
        )
    )
    known_ps = int(events.start_ps[np.concatenate((launched[launched >= 0], syncs))].max(initial=0))
    # A device that has work queued does not rest for long.
    last_work_ps = int(events.end_ps(kernels).max(initial=0))
    longest_ps = int(events.duration_ps[kernels].max(initial=0))
    has_rested = int(events.start_ps.max()) - last_work_ps > max(2 * longest_ps, NOTABLE_LOSS * last_work_ps)
    return int(events.start_ps.max()) + 1 if has_rested else known_ps


def _lost_share(events: Events, launches: Ints, is_lost: Mask) -> float:
    """The replays of graphs count by themselves too, since each holds many kernels."""
    is_replay = events.labelled(lambda label: graphs.REPLAYS.match(label.name))[launches]
    return float(max(is_lost.mean(), is_lost[is_replay].mean() if is_replay.any() else 0))


def _report_unseen_device(events: Events, launches: int, allocators: list[Allocator], source: Source) -> None:
    names = {label.name for label in events.labels if label.role == Role.OP}
    codes = {problem.code for problem in source.problems}
    # A job on the CPU can hold a GPU's memory too.
    has_failed_on_gpu = "tracer_error" in codes and any(each.device != CPU for each in allocators)
    unjudged = "Its op times are the host's alone, so its speed is not judged."
    if any(map(_MPS_OP.match, names)) or any(each.name == "mps" for each in allocators):
        message = (
            f"is from Apple's MPS, whose work on the GPU PyTorch's profiler does not record. {unjudged} "
            "Xcode's Instruments shows the GPU."
        )
        source.report("warning", MPS, message)
    elif NO_KERNELS in codes:
        return
    elif launches or any(map(_GPU_OP.match, names)) or has_failed_on_gpu:
        sign = f"launches {count(launches, 'kernel')}" if launches else "is from a job on a GPU"
        message = (
            f"{sign}, but shows none of the GPU's kernels. {unjudged} Profile with the GPU's tracer on, "
            "and with no other profiler or debugger attached."
        )
        source.report("warning", NO_KERNELS, message)
