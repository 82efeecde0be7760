"""A loop that nothing marks, found by the repetition of its calls.

A few calls in a row that come once in each pass cut the sequence into pieces that are alike.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from profdb.ingest.rollup.timeline.steps.calls import Calls
from profdb.ingest.rollup.timeline.steps.marks import Marks
from profdb.ingest.rollup.timeline.steps.passes import MOST, are_blocks, are_passes, holds_the_work
from profdb.model.arrays import group, where
from profdb.model.tables import Ints

# Where every kind of call also runs inside the blocks, only the order of several shows the seam between passes.
_LANDMARK_LENGTHS = (1, 8)
# The rarest landmarks are tried, since layers repeat more often than passes.
_MOST_COUNTS, _LANDMARKS_OF_A_COUNT = 24, 2
# No profile holds this many passes of a model. What repeats more often is a single kernel or a few.
_MOST_PASSES = 100_000
# Two passes share this much of their calls, by name.
SAME_CALLS = 0.75
# So many passes are compared call by call, and the others by their lengths.
_COMPARED_PASSES = 8


class _Loop(NamedTuple):
    marks: Marks
    # Whether all passes compute equally many products.
    is_exact: bool


def repeated_calls(calls: Calls) -> Marks | None:
    """The outermost loop, unless its passes are only whole numbers of a shorter one's."""
    loops = [loop for landmark in _landmarks(calls.name) if (loop := _loop_at(calls, landmark))]
    if not loops:
        return None

    def passes(loop: _Loop) -> int:
        return len(loop.marks.number)

    exact = [loop for loop in loops if loop.is_exact]
    chosen = max(exact, key=passes) if exact else min(loops, key=passes)
    return chosen.marks if passes(chosen) <= _MOST_PASSES else None


def _landmarks(names: Ints) -> Iterator[Ints]:
    """For runs of calls that come seldom, but more than once: where each of them starts."""
    tried = set[tuple[int, ...]]()
    for length in _LANDMARK_LENGTHS:
        if len(names) <= length:
            return
        run, first = group(*(names[at : len(names) - length + 1 + at] for at in range(length)))
        counts = np.bincount(run)
        for count in np.unique(counts[counts > 1])[:_MOST_COUNTS].tolist():
            runs = where(counts == count)
            runs = runs[np.argsort(first[runs])]
            for each in runs[np.linspace(0, len(runs) - 1, _LANDMARKS_OF_A_COUNT).astype(int)].tolist():
                places = where(run == each)
                if (spacing := tuple(np.diff(places).tolist())) not in tried:
                    tried.add(spacing)
                    yield places


def _loop_at(calls: Calls, landmark: Ints) -> _Loop | None:
    gaps = np.diff(landmark)
    period = int(np.quantile(gaps, 0.5, method="lower"))
    is_regular = _are_near(gaps, period)
    if is_regular.mean() < MOST:
        return None
    # What comes before the first regular piece is warm-up.
    regular = where(is_regular)
    landmark = landmark[regular[0] : regular[-1] + 2]
    edges = _edges(calls, landmark, period)
    if len(edges) < 3 or not _are_alike(calls.name, edges):
        return None
    inside = np.zeros(len(calls), np.bool_)
    inside[edges[0] : edges[-1]] = True
    # A pass that the capture cuts off is no step, but it is the loop's work.
    with_ends = np.zeros(len(calls), np.bool_)
    with_ends[max(edges[0] - period, 0) : edges[-1] + period] = True
    start_ps = _starts(calls, edges[:-1])
    end_ps = np.append(start_ps[1:], calls.end_ps[edges[-1] - 1] + 1)
    repeats = calls, start_ps, end_ps, inside
    with_ends &= np.isin(calls.name, calls.name[inside])
    if not holds_the_work(calls, with_ends if len(edges) > _COMPARED_PASSES else inside):
        return None
    if are_blocks(*repeats) or not are_passes(*repeats):
        return None
    products = np.diff(np.append(0, np.cumsum(calls.products))[edges])
    return _Loop(Marks(np.arange(len(start_ps)), start_ps, end_ps), products.min() == products.max())


def _are_near(lengths: Ints, period: int) -> np.ndarray:
    return (lengths >= SAME_CALLS * period) & (SAME_CALLS * lengths <= period)


def _edges(calls: Calls, landmark: Ints, period: int) -> Ints:
    """Where each whole pass starts, and where the last one ends."""
    lead = _lead(calls, landmark, period)
    edges = landmark - lead
    if edges[0] < 0:
        edges = np.append([0] * bool(_are_near(edges[1:2], period)[0]), edges[1:]).astype(np.int64)
    # A landmark that spans the seam is missing from the first pass or the last.
    for _ in range(2):
        if _is_pass(calls, max(edges[0] - period, 0), edges[0], edges, period):
            edges = np.append(max(edges[0] - period, 0), edges)
        if _is_pass(calls, edges[-1], min(edges[-1] + period, len(calls)), edges, period):
            edges = np.append(edges, min(edges[-1] + period, len(calls)))
    return edges


def _lead(calls: Calls, landmark: Ints, period: int) -> int:
    """How many calls before the landmark a pass starts."""
    last, before = int(landmark[-1]), int(landmark[-2])
    lookups = where(calls.is_lookup[before + 1 : last + 1]) + before + 1
    if len(lookups):
        # Several lookups open a pass together, so its start follows the longest stretch without any.
        gaps = np.diff(lookups, prepend=lookups[-1] - (last - before))
        return last - int(lookups[gaps.argmax()])
    # A capture mostly ends with a pass, so the last one ends where the repetition does.
    tail = calls.name[last : last + period]
    differs = np.append(tail != calls.name[before : before + len(tail)], True)
    return (last - before - int(differs.argmax())) % (last - before)


def _is_pass(calls: Calls, start: int, end: int, edges: Ints, period: int) -> bool:
    usual = slice(edges[0], edges[0] + period) if len(edges) < 2 else slice(edges[-2], edges[-1])
    has_its_products = calls.products[start:end].sum() >= calls.products[usual].sum()
    return bool(has_its_products and _shared(calls.name[start:end], calls.name[usual]) >= SAME_CALLS)


def _are_alike(names: Ints, edges: Ints) -> bool:
    passes = [names[start:end] for start, end in pairwise(edges[-_COMPARED_PASSES - 1 :].tolist())]
    return bool(np.mean([_shared(one, other) >= SAME_CALLS for one, other in pairwise(passes)]) >= MOST)


def _shared(one: Ints, other: Ints) -> float:
    if not len(one) or not len(other):
        return 0
    length = int(max(one.max(), other.max())) + 1
    common = np.minimum(np.bincount(one, minlength=length), np.bincount(other, minlength=length))
    return float(common.sum() / max(len(one), len(other)))


def _starts(calls: Calls, firsts: Ints) -> Ints:
    """A pass starts with fetching its input. Before the first one, the same copies load the model."""
    start_ps = calls.start_ps[firsts]
    fetch_ps = np.append(calls.inputs_ps, start_ps[-1])[
        calls.inputs_ps.searchsorted(calls.end_ps[firsts[1:] - 1])
    ]
    start_ps[1:] = np.minimum(start_ps[1:], fetch_ps)
    return start_ps
