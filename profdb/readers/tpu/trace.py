"""The `Trace` message: a timeline of devices and their resources."""

from collections.abc import Iterator

import numpy as np

from profdb.io import wire
from profdb.io.source import Source
from profdb.model.arrays import Codes
from profdb.model.devices import device_rows
from profdb.model.errors import ReadError
from profdb.model.profile import Profile, Richness
from profdb.model.timeline import Timeline, since_first
from profdb.readers.shared.proto import messages
from profdb.readers.shared.reader import Reader
from profdb.readers.shared.xla.lines import Line, viewer_label, viewer_place


def _read(source: Source) -> Iterator[Profile]:
    trace = messages.parse(source, "tpu.Trace")
    if not trace.trace_events:
        raise ReadError("is empty as a TPU trace: it has no events.", "empty")
    resources: Codes[tuple[int, int]] = Codes()
    names: Codes[tuple[int, str]] = Codes()
    rows = []
    for event in trace.trace_events:
        track = resources((event.device_id, event.resource_id))
        rows.append((track, names((track, event.name)), event.timestamp_ps, event.duration_ps))
    places = [
        viewer_place(
            trace.devices[device].name, trace.devices[device].resources[resource].name or str(resource)
        )
        for device, resource in resources.items
    ]
    track_codes, label, start, duration = np.array(rows, np.uint64).astype(np.int64).T
    labels = [viewer_label(places[track].line, name) for track, name in names.items]
    tracks = [place.track for place in places]
    timeline = Timeline(tracks, labels, track_codes, label, *since_first(start, duration, 1, 0))
    numbers = {
        code: int(name)
        for code, (track, name) in enumerate(names.items)
        if places[track].line == Line.STEPS and name.isdecimal() and len(name) < 18
    }
    timeline.markers = {
        at: numbers[label[at]] for at in np.flatnonzero(np.isin(label, list(numbers))).tolist()
    }
    profile = Profile(Richness.PLAIN_TRACE + 1, "tensorflow", timeline=timeline)
    profile.add("devices", device_rows(timeline))
    yield profile


def _recognises(source: Source) -> bool:
    if messages.opens_with(source, "devices trace_events"):
        return messages.mentions(source, "resources") or messages.mentions(source, "timestamp_ps")
    # A plane of an XSpace has its name where this has a whole message.
    return wire.first_content(source.head, 1, 2, 1).startswith((b"/device:", b"/host:", b"/job:"))


READER = Reader("tpu-trace", "The first Cloud TPU profiler's Trace.", _read, _recognises)
