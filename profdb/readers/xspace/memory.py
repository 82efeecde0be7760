"""The allocators' events in an XSpace."""

import re

import numpy as np

from profdb.model.arrays import Codes, group
from profdb.model.profile import CPU
from profdb.model.tables import MISSING, Ints, coded
from profdb.model.timeline import NONE, Allocator, MemoryEvents, Timeline
from profdb.readers.shared.xla.names import framework_op
from profdb.readers.xspace.events import Gathered

_ALLOCATION, _FREE = "MemoryAllocation", "MemoryDeallocation"


def memory_events(gathered: Gathered, timeline: Timeline) -> MemoryEvents | None:
    names = np.array([(_ALLOCATION, _FREE, label.name).index(label.name) for label in timeline.labels])
    events = gathered.stat("bytes_allocated").event
    events = events[names[timeline.label[events]] < 2]
    if not len(events):
        return None
    events = events[np.argsort(timeline.start_ps[events], kind="stable")]

    def column(name: str) -> Ints:
        return gathered.stat(name).at(events)

    texts = gathered.texts.items
    name, on_host = np.maximum(column("allocator_name"), NONE), column("index_on_host")
    ordinal = np.where(on_host >= 0, on_host, np.maximum(column("device_ordinal"), NONE))
    groups, first = group(name, ordinal)
    has_gpus = any(track.device.startswith("GPU") for track in timeline.tracks)
    allocators: Codes[Allocator] = Codes()
    codes = [
        allocators(_allocator(texts[name[at]] if name[at] >= 0 else None, ordinal[at], has_gpus))
        for at in first
    ]
    op = np.maximum(column("tf_op"), NONE)
    scopes = coded(op, [framework_op(text).scope for text in texts])
    reserved = np.maximum(column("bytes_reserved"), 0)
    return MemoryEvents(
        allocators.items,
        np.array(codes)[groups],
        time_ps=timeline.start_ps[events],
        address=column("addr"),
        is_free=names[timeline.label[events]],
        allocated_bytes=column("allocation_bytes"),
        requested_bytes=column("requested_bytes"),
        # What a TPU program reserves for its stack is in use too.
        in_use_bytes=column("bytes_allocated") + reserved,
        reserved_bytes=np.where(reserved > 0, reserved, MISSING),
        lifetime_peak_bytes=column("peak_bytes_in_use"),
        event=events,
        details={"op": scopes, "scope": scopes, "shape": coded(np.maximum(column("shape"), NONE), texts)},
    )


def _allocator(name: str | None, ordinal: int, has_gpus: bool) -> Allocator:
    if name is None:
        return (
            Allocator(f"{'GPU' if has_gpus else 'TPU'}:{ordinal}", "hbm")
            if ordinal >= 0
            else Allocator(CPU, "unnamed")
        )
    # On Windows, TensorFlow overwrites the first character of such a value.
    name = re.sub(r"^[^!-~](PU|pu)_", lambda found: "GPU_" if found[1] == "PU" else "gpu_", name)
    numbered = re.search(r"_(\d{1,9})(_|$)", name)
    if re.search("cpu|host", name, re.IGNORECASE) or not (
        numbered or ordinal >= 0 or name.startswith("gpu_")
    ):
        return Allocator(CPU, name)
    kind = "GPU" if has_gpus or "gpu" in name.lower() else "TPU"
    return Allocator(f"{kind}:{int(numbered[1]) if numbered else max(ordinal, 0)}", name)
