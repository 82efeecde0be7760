"""TensorBoard's `trace.json.gz`, and any trace of unknown origin."""

from typing import Any

import msgspec

from profdb.io.source import Source
from profdb.model.arrays import Codes
from profdb.model.devices import device_rows
from profdb.model.profile import Profile, Richness
from profdb.model.timeline import Label, Track, TrackKind
from profdb.readers.chrome.arguments import integer, text
from profdb.readers.chrome.trace import Kind, Trace
from profdb.readers.shared.xla.lines import Line, Place, viewer_label, viewer_place

_EXPORT_CAP = 1_000_000


class _Stats(msgspec.Struct, gc=False):
    tf_op: Any = None
    long_name: Any = None
    hlo_op: Any = None
    hlo_category: Any = None
    step_num: Any = None


def profile_of(trace: Trace, source: Source) -> Profile:
    def place_of(kind: Kind) -> Place:
        return viewer_place(trace.process(kind), trace.thread(kind) or trace.process(kind))

    def track_of(kind: Kind) -> Track:
        track = place_of(kind).track
        return track._replace(kind=TrackKind.OVERLAPPING) if kind.is_async else track

    labels: Codes[Label] = Codes()
    label = trace.label_codes(lambda kind: Label(kind.name), labels)
    known: dict[tuple[int, str | None, str | None, str | None], int] = {}
    on_steps = {
        code: integer(kind.name) for code, kind in enumerate(trace.kinds) if place_of(kind).line == Line.STEPS
    }
    markers = {}
    for event, stats in trace.arguments(trace.where(lambda kind: kind.is_span), _Stats):
        code = int(trace.kind[event])
        kind = trace.kinds[code]
        number = on_steps.get(code, integer(stats.step_num))
        if number is not None and place_of(kind).line != Line.OTHER:
            markers[event] = number
            continue
        tf_op = text(stats.tf_op) or (
            text(stats.long_name) if str(stats.long_name).endswith(f":{kind.name}") else None
        )
        key = code, tf_op, text(stats.hlo_op), text(stats.hlo_category)
        if key not in known:
            known[key] = labels(viewer_label(place_of(kind).line, kind.name, *key[1:]))
        label[event] = known[key]
    timeline = trace.timeline(track_of, labels, label)
    timeline.markers = markers
    if len(timeline) == _EXPORT_CAP:
        message = "has a million events, where TensorBoard's export stops. The .xplane.pb file has them all."
        source.report("warning", "capped", message)
    profile = Profile(Richness.PLAIN_TRACE, timeline=timeline, clock=trace.clock())
    named = source.name.removesuffix(".trace.json") if source.name.endswith(".trace.json") else None
    profile.host = f"trace {trace.number}" if trace.number else named
    profile.add("devices", device_rows(timeline))
    return profile
