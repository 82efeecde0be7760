"""TensorFlow 1 lists a GPU op up to three times: dispatched, on its stream, and under `stream:all`."""

import re
from collections import defaultdict
from collections.abc import Iterable

from profdb.model.categories import COPY, infer_category
from profdb.model.profile import CPU
from profdb.model.timeline import Label, Role, Track, TrackKind
from profdb.readers.shared.xla.names import device_name

_STREAM = re.compile(r"(.*)/(stream:.*|memcpy)")


class Devices:
    def __init__(self, names: Iterable[str]) -> None:
        streams = {name: found for name in names if (found := _STREAM.fullmatch(name))}
        is_merged = {name: found[2] in ("stream:all", "memcpy") for name, found in streams.items()}
        with_numbered = {streams[name][1] for name, merged in is_merged.items() if not merged}
        self._streams = set(streams)
        self._repeats = {
            name for name, found in streams.items() if is_merged[name] and found[1] in with_numbered
        }

    def track(self, device: str, thread: object) -> Track:
        if device not in self._streams:
            return Track(CPU, "host", f"{device} {thread}", TrackKind.OVERLAPPING)
        return Track(
            device_name(device) or device, "device", device.rpartition("/")[2], TrackKind.OVERLAPPING
        )

    def label(self, device: str, node: str, op_type: str | None, kernel: str | None = None) -> Label:
        if device in self._repeats:
            return Label(node)
        op_type = None if op_type == "unknown" else op_type
        if device not in self._streams:
            return Label(node, Role.OP, op=node, op_type=op_type, scope=node)
        category = COPY if infer_category(op_type or node, None) == COPY else None
        # A transfer is named after the graph's edge that it serves.
        scope = re.sub(r"^edge_\d+_", "", node)
        return Label(
            node, Role.KERNEL, op=node, op_type=op_type, kernel=kernel, category=category, scope=scope
        )


def step_starts(first_step: int, source_starts: Iterable[tuple[str, int]]) -> dict[int, int]:
    """Each run of the graph starts with a `_SOURCE` node on each device. Users merge runs into one file."""
    by_device: dict[str, list[int]] = defaultdict(list)
    for device, start_ps in source_starts:
        by_device[device].append(start_ps)
    runs = max(map(len, by_device.values()), default=1)
    complete = [sorted(starts) for starts in by_device.values() if len(starts) == runs]
    later = [min(starts) for starts in zip(*complete, strict=True)][1:]
    return dict(enumerate([0, *later], first_step))
