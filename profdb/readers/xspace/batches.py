"""Cutting a plane's events into batches, and taking from each what the timeline needs, on any thread."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from profdb.io.spill import Spill
from profdb.model.arrays import Codes, group
from profdb.model.tables import MISSING, Floats, Ints
from profdb.model.timeline import NONE, PackedArgs
from profdb.readers.shared.xla.lines import Line
from profdb.readers.xspace.columns import RawEvents, decode_events
from profdb.readers.xspace.labels import NAMING_STATS, Naming
from profdb.readers.xspace.planes import Plane
from profdb.readers.xspace.stats import Sparse, Stats

_BATCH_EVENTS = 2**16
_KEPT_INTEGERS = (
    *("step_num", "correlation_id", "run_id", "device_ordinal", "element_id", "id"),
    *("device_offset_ps", "device_duration_ps"),
    *("addr", "index_on_host", "requested_bytes", "allocation_bytes", "bytes_allocated", "bytes_reserved"),
    "peak_bytes_in_use",
)
_KEPT_MEMORY_TEXTS = ("allocator_name", "tf_op", "shape")
_CLOCK_SCALE = "Time Scale Multiplier"


class Piece(NamedTuple):
    """Where some events of one line lie in the file."""

    track: int
    line: Line
    spans: Ints


class Batch(NamedTuple):
    track: Ints
    offset_ps: Ints
    duration_ps: Ints
    # For each event, a position in `namings`.
    naming: Ints
    namings: list[Naming]
    integers: dict[str, Sparse]
    # As positions in `texts`.
    text_stats: dict[str, Sparse]
    texts: list[str]
    clock_scale: Floats | None
    args: PackedArgs | Stats


def batched(pieces: deque[Piece]) -> Iterator[list[Piece]]:
    """Empties `pieces`, so that their memory is free for the events."""
    batch: list[Piece] = []
    room = _BATCH_EVENTS
    while pieces:
        track, line, spans = pieces.popleft()
        while taken := min(room, spans.shape[1]):
            batch.append(Piece(track, line, spans[:, :taken]))
            spans, room = spans[:, taken:], room - taken
            if not room:
                yield batch
                batch, room = [], _BATCH_EVENTS
    if batch:
        yield batch


def read_batch(plane: Plane, pieces: list[Piece], spill: Spill | None) -> Batch:
    tracks, lines, spans = zip(*pieces, strict=True)
    lengths = [each.shape[1] for each in spans]
    raw = decode_events(plane.content, *np.concatenate(spans, axis=1, dtype=np.int64))
    stats = Stats(raw.stats, plane.stat_names)
    integers = _integers(raw, stats) | _links(plane, raw, stats)
    texts: Codes[str] = Codes()
    line = np.repeat(np.array(lines, np.int8), lengths)
    naming, namings = _namings(line, raw.metadata_id, integers.get("correlation_id"), stats)
    text_stats = {name: stats.texts(name, texts) for name in _KEPT_MEMORY_TEXTS if "bytes_allocated" in stats}
    clock_scale = stats.reals(_CLOCK_SCALE) if _CLOCK_SCALE in stats else None
    stats.drop_lookups()
    return Batch(
        np.repeat(np.array(tracks, np.int32), lengths),
        raw.offset_ps,
        raw.duration_ps,
        naming,
        namings,
        integers,
        text_stats,
        texts.items,
        clock_scale,
        spill.keep_args(stats.json_members()) if spill else stats,
    )


def _integers(raw: RawEvents, stats: Stats) -> dict[str, Sparse]:
    kept = {name: stats.integers(name) for name in _KEPT_INTEGERS if name in stats}
    repeated = np.flatnonzero(raw.occurrences > 1).astype(np.int32)
    kept["occurrences"] = Sparse(repeated, np.minimum(raw.occurrences[repeated], 2**40))
    return kept


def _links(plane: Plane, raw: RawEvents, stats: Stats) -> dict[str, Sparse]:
    """One number for the type and id of each link's producer and consumer."""
    if "_p" not in stats and "_c" not in stats:
        return {}
    # Most links end in an instant or in the mark of an op's end, where they explain nothing.
    useful = stats.only_of((raw.duration_ps > 0) & ~np.isin(raw.metadata_id, plane.end_marks))
    links = {}
    for side in ("_p", "_c"):
        event, link_id = useful.integers(side)
        link_type = useful.integers(f"{side}t").dense(len(stats)).take(event)
        typed = np.flatnonzero(link_type != MISSING)
        links[side] = Sparse(event[typed], link_id[typed] ^ link_type[typed] << 56)
    return links


def _namings(
    line: Ints, metadata_id: Ints, correlation: Sparse | None, stats: Stats
) -> tuple[Ints, list[Naming]]:
    is_launch = np.zeros(len(line), np.int8)
    if correlation is not None:
        is_launch[correlation.event] = 1
    texts: dict[str, Codes[str]] = {name: Codes() for name in NAMING_STATS if name in stats}
    named = [stats.texts(name, its).dense(len(line), NONE) for name, its in texts.items()]
    naming, first = group(line, metadata_id, is_launch, *named)
    namings = []
    for its_line, key, launches, *codes in zip(
        *(column[first].tolist() for column in (line, metadata_id, is_launch, *named)), strict=True
    ):
        own = tuple((name, texts[name].items[c]) for name, c in zip(texts, codes, strict=True) if c != NONE)
        namings.append(Naming(its_line, key, bool(launches), own))
    return naming, namings
