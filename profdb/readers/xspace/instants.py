"""Telling the instants that only `events` lists from the events of the timeline."""

import numpy as np

from profdb.model.tables import Ints, Mask
from profdb.model.timeline import Label
from profdb.readers.shared.xla.lines import Line
from profdb.readers.xspace.batches import Batch


def is_instant(batch: Batch, labels: list[Label], lines: list[Line]) -> Mask:
    """`labels` has one for each of the batch's namings."""
    is_plain = np.array([label == Label(label.name) for label in labels])
    found: Mask = (batch.duration_ps == 0) & is_plain.take(batch.naming)
    for stat in (*batch.integers.values(), *batch.text_stats.values()):
        found[stat.event] = False
    edges = np.flatnonzero(batch.track[1:] != batch.track[:-1]) + 1
    by_track = (np.split(each, edges) for each in (batch.track, found, batch.offset_ps))
    for track, own, start in zip(*by_track, strict=True):
        own &= _stand_alone(start) if lines[track[0]] == Line.THREAD else False
    return found


def _stand_alone(start: Ints) -> Mask:
    """Events that share a time can nest, and only a line in order of time shows which do."""
    alone = np.zeros(len(start), np.bool_)
    if not (start[1:] < start[:-1]).any():
        is_later = start[1:] > start[:-1]
        alone[1:-1] = is_later[:-1] & is_later[1:]
    return alone
