"""Gathering the events of all planes into one timeline, with the stats that later relate them."""

from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
import pyarrow as pa

from profdb.io.paging import Column, paged, release_memory
from profdb.io.spill import Spill
from profdb.model import limits
from profdb.model.arrays import Codes, narrow_type
from profdb.model.errors import ReadError
from profdb.model.profile import PS_PER_NS
from profdb.model.tables import Floats, Ints
from profdb.model.threads import cores, map_ahead
from profdb.model.timeline import Instants, Label, PackedArgs, Timeline, Track, TrackKind
from profdb.readers.shared.xla.lines import Line, line_place
from profdb.readers.xspace.batches import Batch, Piece, batched, read_batch
from profdb.readers.xspace.hlo import Programs
from profdb.readers.xspace.instants import is_instant
from profdb.readers.xspace.labels import Labeller, Naming
from profdb.readers.xspace.planes import Plane, text
from profdb.readers.xspace.stats import Sparse, Stats

_MOST_NS = limits.SPAN_PS // PS_PER_NS // 2
# The ids of lines that XProf derives from a GPU's streams, in their low 32 bits.
_DERIVED_IDS = range(0xDEADBEEF, 0xDEADBEEF + 390)
_SPILLED_FROM_BYTES = 6 * 10**7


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
        self._label, self._place = Column(np.int32), Column(np.int32)
        self._start_ps, self._duration_ps = Column(np.int64), Column(np.int64)
        # How many events there are so far, with the instants.
        self._listed = 0
        self._kept = defaultdict[str, tuple[Column, Column]](lambda: (Column(np.int32), Column(np.int64)))
        self._stats: dict[str, Sparse] = {}
        self._args: list[PackedArgs | Stats] = []
        self._instants: list[Callable[[], pa.RecordBatch]] = []
        self._clock_scales: list[tuple[int, Floats]] = []
        self._spill = Spill() if planes and len(planes[0].content) > _SPILLED_FROM_BYTES else None
        with ThreadPoolExecutor(cores()) as threads:
            pieces = [self._pieces(plane, threads) for plane in planes]
            self._line_start_ps = self._line_starts_ps()
            most = sum(piece.spans.shape[1] for its in pieces for piece in its)
            self._track = Column(narrow_type(len(self.tracks)))
            for plane, its in zip(planes, pieces, strict=True):
                label_of = self._labeller(plane, programs)
                read = partial(read_batch, plane, spill=self._spill)
                for batch in map_ahead(threads, read, batched(its), cores() + 1):
                    self._add(batch, label_of)
                    on_progress(self._listed / most)

    def __len__(self) -> int:
        return len(self._label)

    def stat(self, name: str) -> Sparse:
        if name not in self._stats:
            self._stats[name] = Sparse(*(column.values() for column in self._kept[name]))
        return self._stats[name]

    def timeline(self) -> Timeline:
        # Relating the events takes one core, so the other one writes a small file's stats as JSON meanwhile.
        thread = ThreadPoolExecutor(1)
        args = [
            PackedArgs(len(each), thread.submit(each.json_members).result)
            if isinstance(each, Stats)
            else each
            for each in self._args
        ]
        thread.shutdown(wait=False)
        self._args = []
        track, label, start, duration = (
            each.values() for each in (self._track, self._label, self._start_ps, self._duration_ps)
        )
        exact = self.stat("device_duration_ps")
        duration[exact.event] = _bounded(exact.value)
        timeline = Timeline(self.tracks, self.labels.items, track, label, start, duration, args)
        if self._listed > len(self):
            timeline.instants = Instants(self._listed - len(self), self._place.values(), self._instants)
        if len((exact := self.stat("device_offset_ps")).event):
            timeline.device_start_ps = paged(start.copy())
            timeline.device_start_ps[exact.event] = np.clip(exact.value, 0, limits.SPAN_PS)
        if len((repeats := self.stat("occurrences")).event):
            timeline.occurrences = paged(repeats.dense(len(self), 1))
        if self._clock_scales:
            timeline.clock_scale = paged(np.full(len(self), np.nan))
            for first, scales in self._clock_scales:
                timeline.clock_scale[first : first + len(scales)] = np.clip(scales, 0, 100)
        release_memory(len(self))
        return timeline

    def _line_starts_ps(self) -> Ints:
        dates = [start for start in self._line_start_ns if abs(start) > _MOST_NS]
        if dates and self.origin_ns is None:
            self.origin_ns = min(dates)
        starts = [s - (self.origin_ns or 0) if abs(s) > _MOST_NS else s for s in self._line_start_ns]
        _require_near(max(map(abs, starts), default=0) * PS_PER_NS)
        return np.array(starts, np.int64) * PS_PER_NS

    def _pieces(self, plane: Plane, threads: ThreadPoolExecutor) -> deque[Piece]:
        """Lists the plane's lines as tracks, and finds their events."""
        pieces: deque[Piece] = deque()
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
        _require_near(max(int(batch.offset_ps.max()), -int(batch.offset_ps.min())))
        codes = list(map(label_of, batch.namings))
        label = np.array(codes, np.int32).take(batch.naming)
        start_ps = batch.offset_ps + self._line_start_ps.take(batch.track)
        aside = is_instant(batch, [self.labels.items[code] for code in codes], self.lines)
        instants = pa.record_batch({"label": label.compress(aside), "start_ps": start_ps.compress(aside)})
        self._instants.append(self._spill.keep(instants) if self._spill else lambda: instants)
        own, first = np.flatnonzero(~aside), len(self)
        self._track.append(batch.track.take(own))
        self._label.append(label.take(own))
        self._start_ps.append(start_ps.take(own))
        self._duration_ps.append(_bounded(batch.duration_ps.take(own)))
        self._place.append(own + self._listed)
        position = np.empty(len(label), np.int32)
        position[own] = np.arange(first, len(self), dtype=np.int32)
        texts = np.array(list(map(self.texts, batch.texts)), np.int64)
        for name, (event, value) in (batch.integers | batch.text_stats).items():
            self._kept[name][0].append(position.take(event))
            self._kept[name][1].append(texts[value] if name in batch.text_stats else value)
        if batch.clock_scale is not None:
            self._clock_scales.append((first, batch.clock_scale.take(own)))
        self._args.append(batch.args)
        self._listed += len(label)


def _bounded(duration_ps: Ints) -> Ints:
    return duration_ps.clip(-limits.SPAN_PS, limits.SPAN_PS // 2)


def _require_near(distance_ps: int) -> None:
    if distance_ps > _MOST_NS * PS_PER_NS:
        raise ReadError("is damaged: its times lie more than 26 days apart.")
