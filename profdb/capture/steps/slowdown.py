"""Noticing that a job's steps have become slower and stay so, in constant memory.

Steps are judged by their mean in blocks. The host runs ahead of a GPU and waits only now and then, so a slowdown
may show in one step of many. And an evaluation or a checkpoint makes one block slow, but not several in a row.
"""

from __future__ import annotations

from collections import deque

BLOCK_STEPS, BLOCK_NS = 4, 250_000_000
# The usual speed is the best median of this many blocks in a row, so that a slow creep is noticed too.
_USUAL_BLOCKS = 9
# Batches of different sizes and a busy machine make less than this, over several blocks.
SLOWER = 1.2
_LASTING_BLOCKS = 3
# A long job has more chances of a passing slowdown. So one must last for this share of the job so far,
# but for no less and no more than these times.
_LASTING_SHARE, _LEAST_LASTING_NS, _MOST_LASTING_NS = 0.05, 2 * 10**9, 120 * 10**9


class SlowdownDetector:
    def __init__(self) -> None:
        self._job_ns = self._block_ns = self._block_steps = 0
        self._slow_ns = self._slow_blocks = 0
        # How many of the latest steps are in slow blocks.
        self.slow_steps = 0
        self._means: deque[float] = deque(maxlen=_USUAL_BLOCKS)
        self._usual_ns = float("inf")

    def has_slowed(self, duration_ns: int) -> bool:
        """Takes each unprofiled step. It is true once for each slowdown, whose speed then counts as usual."""
        self._block_ns += duration_ns
        self._block_steps += 1
        if self._block_steps < BLOCK_STEPS or self._block_ns < BLOCK_NS:
            return False
        block_ns, block_steps = self._block_ns, self._block_steps
        mean_ns = block_ns / block_steps
        self._block_ns = self._block_steps = 0
        self._job_ns += block_ns
        if mean_ns <= SLOWER * self._usual_ns:
            self._slow_ns = self._slow_blocks = self.slow_steps = 0
            self._learn(mean_ns)
            return False
        self._slow_ns += block_ns
        self._slow_blocks += 1
        self.slow_steps += block_steps
        lasting_ns = min(max(_LASTING_SHARE * self._job_ns, _LEAST_LASTING_NS), _MOST_LASTING_NS)
        if self._slow_blocks < _LASTING_BLOCKS or self._slow_ns < lasting_ns:
            return False
        self._means.clear()
        self._usual_ns = float("inf")
        return True

    def _learn(self, mean_ns: float) -> None:
        is_full = len(self._means) == _USUAL_BLOCKS
        self._means.append(mean_ns)
        median_ns = sorted(self._means)[len(self._means) // 2]
        self._usual_ns = min(self._usual_ns, median_ns) if is_full else median_ns
