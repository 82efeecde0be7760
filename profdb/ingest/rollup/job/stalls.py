"""Steps that again and again take far longer than the others, as those with an evaluation or a checkpoint do."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from profdb.model.profile import PS_PER_US
from profdb.model.tables import Floats, Ints, Mask

# A step is measured against the median of about this many around it.
_NEIGHBOURS = 100
# It stands out if it is longer by this part of that median, and by this many times the steps' usual deviation.
_LEAST_EXTRA_SHARE, _LEAST_DEVIATIONS = 0.25, 8
# A period needs this many stalls, in this part of the steps at which one is due.
_LEAST_REPEATS, _LEAST_HIT_SHARE = 3, 0.8
# Where every other step is long, the median does not tell which kind is the usual one.
_LEAST_PERIOD = 3
# Evaluation, checkpoints and logging may each have a period, and each lies between the stalls of the others.
_MOST_PERIODS, _TRIED_PERIODS = 3, 12
# Without a period, as with a checkpoint every ten minutes, a stall must be more than a busy machine makes.
_IRREGULAR_TIMES, _IRREGULAR_PS, _LEAST_IRREGULAR = 10, 250_000 * PS_PER_US, 2


class Stalls(NamedTuple):
    # The first that has one.
    step: int
    period_steps: int | None
    occurrences: int
    # The mean of what each adds.
    extra_ps: int
    usual_ps: int


def find_stalls(step: Ints, duration_ps: Ints, onsets: list[int]) -> Iterator[Stalls]:
    """At each of the `onsets`, the usual step becomes another."""
    usual_ps = _local_medians(duration_ps, step.searchsorted(onsets))
    extra_ps = duration_ps - usual_ps
    deviation_ps = _local_medians(np.abs(extra_ps), step.searchsorted(onsets))
    least_ps = np.maximum(_LEAST_EXTRA_SHARE * usual_ps, _LEAST_DEVIATIONS * deviation_ps)

    def row(stalled: Mask, period: int | None, cost_ps: Floats) -> Stalls:
        times_ps = int(cost_ps.mean()), int(np.median(usual_ps[stalled]))
        return Stalls(int(step[stalled][0]), period, int(stalled.sum()), *times_ps)

    for _ in range(_MOST_PERIODS):
        if not (found := _shortest_period(step, extra_ps > least_ps)):
            break
        period, stalled = found
        # What is left of a step with two stalls belongs to the other one.
        cost_ps = np.minimum(extra_ps[stalled], _without_others(extra_ps[stalled]))
        yield row(stalled, period, cost_ps)
        extra_ps[stalled] -= cost_ps
    stalled = extra_ps > np.maximum(_IRREGULAR_TIMES * usual_ps, _IRREGULAR_PS)
    if stalled.sum() >= _LEAST_IRREGULAR:
        yield row(stalled, None, extra_ps[stalled])


def _without_others(extra_ps: Floats) -> Floats:
    """A stall that is far longer than its like has another one in it."""
    typical_ps = np.quantile(extra_ps, 0.5, method="lower")
    return np.where(extra_ps > (1 + _LEAST_EXTRA_SHARE) * typical_ps, typical_ps, extra_ps)


def _local_medians(values: Ints | Floats, breaks: Ints) -> Floats:
    parts = [
        part
        for stretch in np.split(values, breaks)
        for part in np.array_split(stretch, max(len(stretch) // _NEIGHBOURS, 1))
        if len(part)
    ]
    return np.repeat([float(np.median(part)) for part in parts], list(map(len, parts)))


def _shortest_period(step: Ints, stands_out: Mask) -> tuple[int, Mask] | None:
    """And the steps that stall with it. Every multiple of a period is one too."""
    long = step[stands_out]
    gaps = Counter[int]()
    for apart in range(1, _MOST_PERIODS + 2):
        gaps.update((long[apart:] - long[:-apart]).tolist())
    for period in sorted(gap for gap, _ in gaps.most_common(_TRIED_PERIODS) if gap >= _LEAST_PERIOD):
        ((remainder, hits),) = Counter((long % period).tolist()).most_common(1)
        is_due = step % period == remainder
        if hits >= max(_LEAST_REPEATS, _LEAST_HIT_SHARE * is_due.sum()):
            return period, is_due & stands_out
    return None
