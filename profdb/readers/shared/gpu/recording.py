"""A file's events as columns, gathered batch by batch."""

from collections.abc import Callable, Hashable, Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from profdb.io.paging import Column
from profdb.model.arrays import Codes, group
from profdb.model.errors import ReadError
from profdb.model.profile import CPU
from profdb.model.tables import MISSING, Ints
from profdb.model.timeline import Label, Track, TrackKind

_BATCH_ROWS = 2**15
# The end of a range that was still open when the capture stopped.
UNENDED = MISSING


class Process(NamedTuple):
    machine: Hashable
    pid: int


class Lane(NamedTuple):
    """A thread, or a process's stream."""

    process: Process
    track: Track


def thread_lane(process: Process, thread: object, name: str | None = None) -> Lane:
    return Lane(process, Track(CPU, "host", f"thread {thread}" + (f" ({name})" if name else "")))


def stream_lane(process: Process, gpu: object, name: str, kind: TrackKind = TrackKind.SERIAL) -> Lane:
    return Lane(process, Track(f"GPU:{gpu}", "device", name, kind))


class Columns(NamedTuple):
    start_ns: Ints
    end_ns: Ints
    lane: Ints
    label: Ints
    # The correlation id of a call and of the work that it launched, or an op's sequence number. Else -1.
    link: Ints


class Recording:
    def __init__(self) -> None:
        self.lanes: Codes[Lane] = Codes()
        self.labels: Codes[Label] = Codes()
        self._columns = [Column(kind) for kind in (np.int64, np.int64, np.int32, np.int32, np.int64)]

    def add(self, batch: Columns) -> None:
        for column, values in zip(self._columns, batch, strict=True):
            column.append(values)

    def add_rows(self, rows: Iterable[tuple[int, int, Lane, Label, int]]) -> None:
        coded = (
            (start, end, self.lanes(lane), self.labels(label), link) for start, end, lane, label, link in rows
        )
        while batch := list(islice(coded, _BATCH_ROWS)):
            try:
                self.add(Columns(*np.array(batch, np.int64).T))
            except (TypeError, ValueError, OverflowError):
                raise ReadError("is damaged: a time or an id is no 64-bit number.") from None

    def take_columns(self) -> Columns:
        columns, self._columns = self._columns, []
        return Columns(*(column.values() for column in columns))


def codes_of(codes: Codes[Any], item_of: Callable[..., Hashable], *keys: Ints) -> Ints:
    """For each row, the code of what its keys stand for. That is worked out once for each distinct row."""
    groups, first = group(*keys)
    distinct = zip(*(key[first].tolist() for key in keys), strict=True)
    return np.array([codes(item_of(*key)) for key in distinct], np.int32)[groups]
