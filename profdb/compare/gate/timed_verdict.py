"""Slower, faster or the same, by timed steps and by what the profiles say of the work."""

from profdb.compare.gate.verdict import FASTER, SAME, SLOWER, UNKNOWN
from profdb.compare.thresholds import MOST
from profdb.compare.timing.paired import Timing


def timed_verdict(timing: Timing, min_effect: float, work_change: float) -> str:
    """`work_change` is what the changed work costs, or 0 if that is too little to count.

    More work counts unless the timing refutes it. Less work counts once the timing bears it out.
    """
    word = _by_time(timing, min_effect)
    if word in (SLOWER, FASTER):
        return word
    if work_change > 0 and timing.high >= MOST * work_change:
        return SLOWER
    if work_change < 0 and timing.high < 0:
        return FASTER
    return word


def is_clear(timing: Timing, min_effect: float, work_change: float) -> bool:
    """Whether more timing would be of no use."""
    word = timed_verdict(timing, min_effect, work_change)
    if word == SLOWER:
        return timing.low > 0 or _by_time(timing, min_effect) == SAME
    may_yet_prove_a_gain = word == SAME and timing.low < work_change < 0
    return word != UNKNOWN and not may_yet_prove_a_gain


def _by_time(timing: Timing, min_effect: float) -> str:
    if timing.low > 0 and timing.change > min_effect:
        return SLOWER
    if timing.high < 0 and timing.change < -min_effect:
        return FASTER
    return SAME if -min_effect <= timing.low and timing.high <= min_effect else UNKNOWN
