"""A run of events as columns. It depends on no earlier run, so any process can make it."""

import itertools
from collections import defaultdict
from typing import NamedTuple

import msgspec
import numpy as np

from profdb.model.profile import PS_PER_US
from profdb.model.tables import MISSING, Ints
from profdb.readers.chrome.events import Decoded, Event, Name, decoded, next_event
from profdb.readers.chrome.times import Stamps, durations_ps, stamps

_ENDS = {"E": "B", "e": "b", "F": "S"}
# By the first byte of an event's phase.
_IS_FLOW, _IS_UNLISTED, _IS_HALF = (
    np.array([chr(byte) in phases for byte in range(256)])
    for phases in ("stf", [*_ENDS, "M"], [*_ENDS, *_ENDS.values()])
)


class Half(NamedTuple):
    """A start or an end, where the two come apart."""

    pairing: tuple[Name, ...]
    time_ps: int
    # For a start, its position among the listed events.
    event: int | None


class Batch(NamedTuple):
    # Each distinct `ph`, `cat`, `name`, `pid` and `tid`. A kind below is a position in this list.
    kinds: list[tuple[Name, ...]]
    # The events that are listed.
    kind: Ints
    start: Stamps
    duration_ps: Ints
    # Their arguments as a JSON array, and the length of each.
    args: bytes
    arg_lengths: Ints
    flow_kind: Ints
    flow_ids: list[Name]
    flow_time: Stamps
    halves: list[Half]
    # The kind and the arguments of each event that names a process or a thread.
    metadata: list[tuple[int, bytes]]


def parse(text: str) -> Batch | None:
    """None unless the text is whole events."""
    events = decoded(text[next_event(text, 0) :]) if text.endswith("}") else None
    return batch_of(events) if events else None


def batch_of(run: Decoded) -> Batch:
    events = run.events
    codes: dict[tuple[Name, ...], int] = defaultdict(itertools.count().__next__)
    kind = np.fromiter([codes[each.ph, each.cat, each.name, each.pid, each.tid] for each in events], np.int32)
    phase = np.array([str(ph or "X").encode()[0] for ph, *_ in codes], np.uint8).take(kind)
    (us, fraction_ps), duration_ps = stamps(run), durations_ps(run)
    is_timed, is_flow = us != MISSING, _IS_FLOW.take(phase)
    flows = np.flatnonzero(is_flow & is_timed)
    is_listed = (is_timed | (duration_ps != 0)) & ~is_flow & ~_IS_UNLISTED.take(phase)
    position = np.cumsum(is_listed) - 1
    halves = [
        Half(
            _pairing(events[at]),
            int(us[at]) * PS_PER_US + int(fraction_ps[at]),
            int(position[at]) if is_listed[at] else None,
        )
        for at in np.flatnonzero(_IS_HALF.take(phase) & is_timed).tolist()
    ]
    args = [each.args for each in itertools.compress(events, is_listed.tolist())]
    return Batch(
        kinds=list(codes),
        kind=kind[is_listed],
        start=Stamps(us[is_listed], fraction_ps[is_listed]),
        duration_ps=duration_ps[is_listed],
        args=msgspec.json.encode(args),
        arg_lengths=np.fromiter(map(len, args), np.int64, len(args)),
        flow_kind=kind[flows],
        flow_ids=[events[at].id for at in flows.tolist()],
        flow_time=Stamps(us[flows], fraction_ps[flows]),
        halves=halves,
        metadata=[
            (int(kind[at]), bytes(events[at].args)) for at in np.flatnonzero(phase == ord("M")).tolist()
        ],
    )


def _pairing(event: Event) -> tuple[Name, ...]:
    opening = _ENDS.get(event.ph or "", event.ph)
    return (event.pid, event.tid) if opening == "B" else (event.pid, event.cat, event.id, opening)
