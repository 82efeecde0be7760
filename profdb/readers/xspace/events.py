"""Gathering the events of all planes into one timeline, with the stats that later relate them."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

import numpy as np
import pyarrow as pa

from profdb.model import limits
from profdb.model.arrays import Codes
from profdb.model.errors import ReadError
from profdb.model.profile import PS_PER_NS
from profdb.model.tables import Floats, Ints
from profdb.model.timeline import Label, PackedArgs, Timeline, Track, TrackKind
from profdb.readers.shared.spill import Spill
from profdb.readers.shared.xla_lines import Line, line_place
from profdb.readers.xspace.batches import Batch, Piece, batched, read_batch
from profdb.readers.xspace.hlo import Programs
from profdb.readers.xspace.labels import Labeller, Naming
from profdb.readers.xspace.planes import Plane, text
from profdb.readers.xspace.stats import Sparse, Stats

_MOST_NS = limits.SPAN_PS // PS_PER_NS // 2
# The ids of lines that XProf derives from a GPU's streams, in their low 32 bits.
_DERIVED_IDS = range(0xDEADBEEF, 0xDEADBEEF + 390)


class _ComingArgs(PackedArgs):
    def __init__(self, stats: Stats, thread: ThreadPoolExecutor) -> None:
        self.length, self._coming = len(stats), thread.submit(stats.json_members)

    def unpack(self) -> pa.ListArray:
        return self._coming.result()


class Gathered:
    def __init__(
        self,
        planes: list[Plane],
        programs: Programs,
        start_ns: int | None,
        on_progress: Callable[[float], None],
    ) -> None:
        self.tracks: list[Track] = []
        self.lines: list[Line] = []
        self.labels: Codes[Label] = Codes()
        self.texts: Codes[str] = Codes()
        # Where lines count from if their own timestamps are dates.
        self.origin_ns = start_ns
        self._line_start_ns: list[int] = []
        self._length = 0
        self._kept: dict[str, list[Sparse]] = defaultdict(list)
        self._args: list[PackedArgs | Stats] = []
        self._clock_scales: list[tuple[int, Floats]] = []
        with ThreadPoolExecutor(2) as threads:
            pieces = [self._pieces(plane, threads) for plane in planes]
            length = sum(piece.spans.shape[1] for its in pieces for piece in its)
            self._track, self._label = np.empty(length, np.int32), np.empty(length, np.int32)
            self._start_ps, self._duration_ps = np.empty(length, np.int64), np.empty(length, np.int64)
            for plane, its in zip(planes, pieces, strict=True):
                label_of = self._labeller(plane, programs)
                for batch in _read_ahead(plane, its, threads):
                    self._add(batch, label_of)
                    on_progress(len(self) / length)

    def __len__(self) -> int:
        return self._length

    def stat(self, name: str) -> Sparse:
        if len(self._kept[name]) != 1:
            self._kept[name] = [Sparse.joined(self._kept[name])]
        return self._kept[name][0]

    def timeline(self) -> Timeline:
        # Relating the events takes one core, so the other one writes a small file's stats as JSON meanwhile.
        thread = ThreadPoolExecutor(1)
        args = [_ComingArgs(each, thread) if isinstance(each, Stats) else each for each in self._args]
        thread.shutdown(wait=False)
        self._args = []
        track, label, start, duration = self._track, self._label, self._start_ps, self._duration_ps
        if start.min() < -_MOST_NS * PS_PER_NS or start.max() > _MOST_NS * PS_PER_NS:
            raise ReadError("is damaged: its times lie more than 26 days apart.")
        edges = np.searchsorted(track, np.arange(1, len(self.tracks), dtype=track.dtype))
        for its, line_start in zip(np.split(start, edges), self._line_starts_ps(), strict=True):
            its += line_start
        exact = self.stat("device_duration_ps")
        duration[exact.event] = exact.value
        np.clip(duration, -limits.SPAN_PS, limits.SPAN_PS // 2, out=duration)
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

    def _pieces(self, plane: Plane, threads: ThreadPoolExecutor) -> list[Piece]:
        """Lists the plane's lines as tracks, and finds their events."""
        pieces = []
        for header, windows in plane.lines(threads):
            if any(spans.size for spans in windows):
                track, line = line_place(
                    plane.device, text(header.name or header.display_name) or str(header.id)
                )
                if line == Line.STREAM and header.id & 0xFFFFFFFF in _DERIVED_IDS:
                    track, line = track._replace(kind=TrackKind.NESTED), Line.OTHER
                pieces += [Piece(len(self.tracks), line, spans) for spans in windows]
                self.tracks.append(track)
                self.lines.append(line)
                self._line_start_ns.append(header.timestamp_ns)
        return pieces

    def _labeller(self, plane: Plane, programs: Programs) -> Callable[[Naming], int]:
        labeller = Labeller(plane, programs)
        return cache(lambda naming: self.labels(labeller.label(naming)))

    def _add(self, batch: Batch, label_of: Callable[[Naming], int]) -> None:
        first = self._length
        self._length += len(batch.track)
        part = slice(first, self._length)
        self._track[part] = batch.track
        self._label[part] = np.array(list(map(label_of, batch.namings)), np.int32).take(batch.naming)
        self._start_ps[part], self._duration_ps[part] = batch.offset_ps, batch.duration_ps
        for name, (event, value) in batch.integers.items():
            self._kept[name].append(Sparse(event + first, value))
        codes = np.array(list(map(self.texts, batch.texts)), np.int64)
        for name, (event, value) in batch.text_stats.items():
            self._kept[name].append(Sparse(event + first, codes[value]))
        if batch.clock_scale is not None:
            self._clock_scales.append((first, batch.clock_scale))
        self._args.append(batch.args)


def _read_ahead(plane: Plane, pieces: list[Piece], threads: ThreadPoolExecutor) -> Iterator[Batch]:
    running: deque[Future[Batch]] = deque()
    spill = Spill()
    for batch in batched(pieces):
        running.append(threads.submit(read_batch, plane, batch, spill))
        if len(running) > 3:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
