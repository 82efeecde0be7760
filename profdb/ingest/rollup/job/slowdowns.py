"""The steps from which on a job was slower, by the rule that makes a recording profile again."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from profdb.capture.steps.slowdown import BLOCK_NS, BLOCK_STEPS, SLOWER, SlowdownDetector
from profdb.model.profile import PS_PER_NS
from profdb.model.tables import Ints

# A speed is the median of so many parts' means. So a stall does not move it, and a wait in every tenth step does.
_PARTS = 9


class Slowdown(NamedTuple):
    step: int
    last_step: int
    before_ps: int
    after_ps: int
    has_passed: bool


def find_slowdowns(step: Ints, duration_ps: Ints) -> list[Slowdown]:
    edges = [0]
    detector = SlowdownDetector()
    for at, duration_ns in enumerate((duration_ps // PS_PER_NS).data):
        if detector.has_slowed(duration_ns):
            since = edges[-1]
            edges.append(since + _onset(duration_ps[since : at + 1], detector.slow_steps))
    edges.append(len(step))
    found = []
    for (since, onset), (_, until) in pairwise(pairwise(edges)):
        before_ps, slow = _usual_ps(duration_ps[since:onset]), duration_ps[onset:until]
        has_passed = _usual_ps(slow[-max(len(slow) // _PARTS, BLOCK_STEPS) :]) <= SLOWER * before_ps
        if has_passed:
            # Up to where the steps are, taken together, furthest above the line between usual and slower.
            slow = slow[: int(np.cumsum(slow - SLOWER * before_ps).argmax()) + 1]
        if (after_ps := _usual_ps(slow)) > SLOWER * before_ps:
            last_step = int(step[onset + len(slow) - 1])
            found.append(Slowdown(int(step[onset]), last_step, before_ps, after_ps, has_passed))
    return found


def _onset(duration_ps: Ints, slow_steps: int) -> int:
    """The detector knows the first slow block. The first slow step is in that block, or late in the one before."""
    rough = len(duration_ps) - slow_steps
    before_ps, after_ps = _usual_ps(duration_ps[:rough]), _usual_ps(duration_ps[rough:])
    reach = max(BLOCK_STEPS, BLOCK_NS * PS_PER_NS // max(before_ps, 1))
    first = max(rough - reach, 1)
    above_ps = duration_ps[first : min(rough + reach, len(duration_ps) - 1)] - (before_ps + after_ps) / 2
    return first + int(np.append(0, np.cumsum(above_ps)).argmin())


def _usual_ps(duration_ps: Ints) -> int:
    parts = np.array_split(duration_ps, min(_PARTS, max(len(duration_ps) // BLOCK_STEPS, 1)))
    return int(np.median([part.mean() for part in parts]))
