"""The `nodetime` files beside an allocation log: each node's start and end in microseconds."""

import re
from collections.abc import Iterator

import numpy as np

from profdb.io.source import Source
from profdb.model.arrays import Codes
from profdb.model.errors import ReadError
from profdb.model.profile import PS_PER_US, Profile, Richness, epoch_clock
from profdb.model.timeline import Label, Role, Timeline, Track, TrackKind, since_first
from profdb.readers.shared.reader import Reader
from profdb.readers.shared.xla.names import device_name, traced_step

_RECORD = re.compile(r"\s*(\S+)\s+(-?\d{1,18})\s+(-?\d{1,18})\s*")


def _read(source: Source) -> Iterator[Profile]:
    nodes: Codes[str] = Codes()
    records = []
    for number, line in enumerate(source.lines(), 1):
        record = _RECORD.fullmatch(line)
        # Without a line end, an end time that has lost digits lies before its start.
        if not line.endswith("\n") and line.strip() and (not record or int(record[3]) < int(record[2])):
            source.report("warning", "cut", "is cut short: its last line is incomplete.", number)
        elif record:
            records.append((nodes(record[1]), int(record[2]), int(record[3])))
        elif line.strip():
            raise ReadError("is damaged: each line should hold a node, its start and its end.", line=number)
    if not records:
        raise ReadError("is empty.", "empty")
    label, start_us, end_us = np.array(records, np.int64).T
    clock = epoch_clock(int(start_us.min()) * 1000, int(end_us.max()) * 1000)
    start_ps, duration_ps = since_first(start_us, end_us - start_us, PS_PER_US, None if clock else 0)
    side = "device" if "stream_all" in source.name else "host"
    device = device_name(source.name) or ("GPU" if side == "device" else "CPU")
    timeline = Timeline(
        [Track(device, side, "stream:all" if side == "device" else "nodes", TrackKind.OVERLAPPING)],
        [Label(name, Role.OP, op=name, scope=name) for name in nodes.items],
        np.zeros(len(label), np.int32),
        label,
        start_ps,
        duration_ps,
        step_starts={traced_step(source.name): int(start_ps.min())},
    )
    yield Profile(Richness.LOG, "tensorflow", timeline=timeline, clock=clock, piece=source.name)


# Three words on a line could be anything, so only the name tells.
READERS = [
    Reader("nodetime", "The node times beside an allocation log.", _read, file_names=r"nodetime(_\d+)?\.txt$")
]
