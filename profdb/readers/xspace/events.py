"""Gathering the events of all planes into one timeline, with the stats that later relate them."""

from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from profdb import limits
from profdb.arrays import Codes, group
from profdb.errors import ReadError
from profdb.readers.shared.profile import CPU, PS_PER_NS
from profdb.readers.shared.timeline import NONE, Label, PackedArgs, Timeline, Track, TrackKind
from profdb.readers.xspace.columns import RawEvents, decode_events
from profdb.readers.xspace.hlo import Programs
from profdb.readers.xspace.labels import NAMING_STATS, Labeller, Line, line_kind
from profdb.readers.xspace.planes import Plane, text
from profdb.readers.xspace.stats import Sparse, Stats
from profdb.tables import MISSING, Floats, Ints

_BATCH_EVENTS = 2**16
_COMPRESSED_FROM_BYTES = 10**8
_MOST_NS = limits.SPAN_PS // PS_PER_NS // 2
_TRACK_KINDS = {Line.STREAM: TrackKind.SERIAL, Line.ASYNC_OPS: TrackKind.OVERLAPPING}
_KEPT_INTEGERS = (
    *("step_num", "correlation_id", "run_id", "element_id", "device_offset_ps", "device_duration_ps"),
    *("addr", "index_on_host", "requested_bytes", "allocation_bytes", "bytes_allocated", "bytes_reserved"),
    "peak_bytes_in_use",
)
_KEPT_MEMORY_TEXTS = ("allocator_name", "tf_op", "shape")
_COLUMN_TYPES = {"track": np.int32, "label": np.int32, "offset": np.int64, "duration": np.int64}
_CLOCK_SCALE = "Time Scale Multiplier"


class _Piece(NamedTuple):
    """Where some events of one line lie in the file."""

    track: int
    starts: Ints
    ends: Ints


class _Batch(NamedTuple):
    track: Ints
    raw: RawEvents
    stats: Stats
    args: PackedArgs | None


class _ComingArgs(PackedArgs):
    def __init__(self, stats: Stats, thread: ThreadPoolExecutor) -> None:
        self.length, self._members = len(stats), thread.submit(stats.json_members)

    def unpack(self) -> pa.ListArray:
        return self._members.result()


class Gathered:
    def __init__(self, planes: list[Plane], programs: Programs, start_ns: int | None) -> None:
        self.tracks: list[Track] = []
        self.lines: list[Line] = []
        self.labels: Codes[Label] = Codes()
        self.texts: Codes[str] = Codes()
        # Where lines count from if their own timestamps are dates.
        self.origin_ns = start_ns
        self._line_start_ns: list[int] = []
        self._length = 0
        # These grow in place, where a list of batches would need its size again to be joined.
        self._columns = {name: bytearray() for name in _COLUMN_TYPES}
        self._kept: dict[str, list[Sparse]] = defaultdict(list)
        self._args: list[PackedArgs | Stats] = []
        self._clock_scales: list[tuple[int, Floats]] = []
        with ThreadPoolExecutor(2) as threads:
            for plane in planes:
                labeller, known = Labeller(plane, programs), dict[tuple[int, ...], int]()
                for batch in self._decoded(plane, threads):
                    self._add(batch, labeller, known)

    def __len__(self) -> int:
        return self._length

    def stat(self, name: str) -> Sparse:
        if len(self._kept[name]) != 1:
            self._kept[name] = [Sparse.joined(self._kept[name])]
        return self._kept[name][0]

    def timeline(self) -> Timeline:
        track, label, start, duration = (
            np.frombuffer(self._columns.pop(name), kind) for name, kind in _COLUMN_TYPES.items()
        )
        if start.min() < -_MOST_NS * PS_PER_NS or start.max() > _MOST_NS * PS_PER_NS:
            raise ReadError("is damaged: its times lie more than 26 days apart.")
        start += self._line_starts_ps().take(track)
        exact = self.stat("device_duration_ps")
        duration[exact.event] = exact.value
        np.clip(duration, -limits.SPAN_PS, limits.SPAN_PS // 2, out=duration)
        # Relating the events takes one core, so the other one writes a small file's stats as JSON meanwhile.
        thread = ThreadPoolExecutor(1)
        args = [_ComingArgs(each, thread) if isinstance(each, Stats) else each for each in self._args]
        thread.shutdown(wait=False)
        self._args = []
        timeline = Timeline(self.tracks, self.labels.items, track, label, start, duration, args)
        if len((exact := self.stat("device_offset_ps")).event):
            timeline.device_start_ps = start.copy()
            timeline.device_start_ps[exact.event] = np.clip(exact.value, 0, limits.SPAN_PS)
        if len((repeats := self.stat("occurrences")).event):
            timeline.occurrences = repeats.dense(len(self), 1)
        if self._clock_scales:
            timeline.clock_scale = np.full(len(self), np.nan)
            for first, scales in self._clock_scales:
                timeline.clock_scale[first : first + len(scales)] = np.clip(scales, 0, 100)
        return timeline

    def _line_starts_ps(self) -> Ints:
        dates = [start for start in self._line_start_ns if abs(start) > _MOST_NS]
        if dates and self.origin_ns is None:
            self.origin_ns = min(dates)
        starts = [s - (self.origin_ns or 0) if abs(s) > _MOST_NS else s for s in self._line_start_ns]
        if max(map(abs, starts)) > _MOST_NS:
            raise ReadError("is damaged: its times lie more than 26 days apart.")
        return np.array(starts, np.int64) * PS_PER_NS

    def _decoded(self, plane: Plane, threads: ThreadPoolExecutor) -> Iterator[_Batch]:
        def decode(pieces: list[_Piece], compressed: bool) -> _Batch:
            tracks, starts, ends = zip(*pieces, strict=True)
            raw = decode_events(plane.content, np.concatenate(starts), np.concatenate(ends))
            stats = Stats(raw.stats, plane.stat_names)
            track = np.repeat(np.array(tracks, np.int32), list(map(len, starts)))
            return _Batch(track, raw, stats, PackedArgs(stats.json_members(), True) if compressed else None)

        running: deque[Future[_Batch]] = deque()
        for pieces in self._batches(plane):
            running.append(threads.submit(decode, pieces, len(plane.content) > _COMPRESSED_FROM_BYTES))
            if len(running) > 2:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def _batches(self, plane: Plane) -> Iterator[list[_Piece]]:
        pieces: list[_Piece] = []
        room = _BATCH_EVENTS
        for header, starts, ends in plane.lines():
            if len(starts):
                name = text(header.name or header.display_name)
                kind = line_kind(plane, header.id, name)
                side = "device" if plane.device else "host"
                nesting = _TRACK_KINDS.get(kind, TrackKind.NESTED)
                self.tracks.append(Track(plane.device or CPU, side, name or str(header.id), nesting))
                self.lines.append(kind)
                self._line_start_ns.append(header.timestamp_ns)
            while taken := min(room, len(starts)):
                pieces.append(_Piece(len(self.tracks) - 1, starts[:taken], ends[:taken]))
                starts, ends, room = starts[taken:], ends[taken:], room - taken
                if not room:
                    yield pieces
                    pieces, room = [], _BATCH_EVENTS
        if pieces:
            yield pieces

    def _add(self, batch: _Batch, labeller: Labeller, known: dict[tuple[int, ...], int]) -> None:
        track, raw, stats, args = batch
        kept = {name: stats.integers(name) for name in _KEPT_INTEGERS if name in stats}
        if "bytes_allocated" in stats:
            kept |= {name: stats.texts(name, self.texts) for name in _KEPT_MEMORY_TEXTS}
        repeated = np.flatnonzero(raw.occurrences > 1).astype(np.int32)
        kept["occurrences"] = Sparse(repeated, np.minimum(raw.occurrences[repeated], 2**40))
        label = self._labels(batch, kept.get("correlation_id"), labeller, known)
        if "_p" in stats or "_c" in stats:
            # Most links end in an instant, where they explain nothing.
            lasting = stats.only_of(raw.duration_ps > 0)
            kept |= {side: self._link_keys(lasting, side, label) for side in ("_p", "_c")}
        if "device_ordinal" in stats and "hlo_op" not in stats:
            kept["device_ordinal"] = stats.integers("device_ordinal")
        for name, (event, value) in kept.items():
            self._kept[name].append(Sparse(event + self._length, value))
        if _CLOCK_SCALE in stats:
            self._clock_scales.append((self._length, stats.reals(_CLOCK_SCALE)))
        columns = {"track": track, "label": label, "offset": raw.offset_ps, "duration": raw.duration_ps}
        for name, column in columns.items():
            self._columns[name].extend(column.data)
        stats.drop_lookups()
        self._args.append(args or stats)
        self._length += len(track)

    def _labels(
        self, batch: _Batch, correlation: Sparse | None, labeller: Labeller, known: dict[tuple[int, ...], int]
    ) -> Ints:
        length = len(batch.track)
        is_launch = np.zeros(length, np.int8)
        if correlation is not None:
            is_launch[correlation.event] = 1
        named = {
            name: batch.stats.texts(name, self.texts).dense(length, NONE)
            for name in NAMING_STATS
            if name in batch.stats
        }
        line = np.array(self.lines, np.int8).take(batch.track)
        groups, first = group(line, batch.raw.metadata_id, is_launch, *named.values())
        columns = [line, batch.raw.metadata_id, is_launch]
        columns += [named.get(name, np.broadcast_to(NONE, length)) for name in NAMING_STATS]
        codes = []
        for key in zip(*(column[first].tolist() for column in columns), strict=True):
            if key not in known:
                own = {
                    n: self.texts.items[c] for n, c in zip(NAMING_STATS, key[3:], strict=True) if c != NONE
                }
                known[key] = self.labels(labeller.label(Line(key[0]), key[1], bool(key[2]), own))
            codes.append(known[key])
        return np.array(codes, np.int32).take(groups)

    def _link_keys(self, stats: Stats, side: str, label: Ints) -> Sparse:
        """One number for a link's type and id."""
        event, link_id = stats.integers(side)
        link_type = stats.integers(f"{side}t").dense(len(label))[event]
        useful = link_type != MISSING
        if side == "_c":
            codes = np.flatnonzero(np.bincount(label[event]))
            ends = [code for code in codes.tolist() if self.labels.items[code].name.startswith("end: ")]
            useful &= ~np.isin(label[event], ends)
        return Sparse(event[useful], link_id[useful] ^ link_type[useful] << 56)
