"""Where the components of one history moved and stayed."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from profdb.compare.causes import Cause, Movement, causes, described
from profdb.compare.components import Measurements
from profdb.compare.kinds import EVERYTHING, PEAK, STEP
from profdb.compare.metrics import Metric
from profdb.compare.noise import Spread, least_change
from profdb.compare.thresholds import Thresholds
from profdb.model.aliases import Floats, Ints

# For a whole history.
FALSE_SHIFT_RATE = 0.01
WIDEST = 16
# A machine stays slow for several runs, which differences between neighbours do not show.
_MACHINE_ALLOWANCE = 1.5


class Shift(NamedTuple):
    # The first run after it.
    at: int
    cause: Cause


class ShiftFinder:
    def __init__(
        self, measured: Measurements, assumed: Floats, metric: Metric, min_runs: int, thresholds: Thresholds
    ) -> None:
        self._measured, self._metric, self._min_runs, self._thresholds = (
            measured,
            metric,
            min_runs,
            thresholds,
        )
        logs = measured.logs
        noise = measured.noise(Spread.along(logs), assumed)
        deviation = np.sqrt(noise.variance) * np.where(
            measured.of_kind(EVERYTHING, STEP), _MACHINE_ALLOWANCE, 1
        )
        alpha = FALSE_SHIFT_RATE * measured.alarm_share / (2 * (len(logs) - 2 * min_runs + 1))
        self._reach = noise.critical(alpha) * np.maximum(deviation, 1e-6)
        self._logs = _without_blips(logs, min_runs, 3 * deviation)
        self._sums = np.cumsum(np.vstack((np.zeros(logs.shape[1]), self._logs)), axis=0)

    def shifts(self, known: list[int]) -> list[Shift]:
        """`known` are places at which the history is split in any case."""
        edges = [0, *known, len(self._logs)]
        segments = list(pairwise(edges))
        while segments:
            start, end = segments.pop()
            if (at := self._strongest(start, end)) is not None:
                edges.append(at)
                segments += [(start, at), (at, end)]
        spans = list(pairwise(sorted(edges)))
        found = (self._describe(start, at, end) for (start, at), (_, end) in pairwise(spans))
        return [shift for shift in found if shift is not None]

    def _strongest(self, start: int, end: int) -> int | None:
        """Windows of several widths find both a short, large shift and a long, small one."""
        at = np.arange(start + self._min_runs, end - self._min_runs + 1)
        if not len(at):
            return None
        best = np.zeros(len(at))
        for width in {self._min_runs, *(each for each in (5, 8, WIDEST) if each > self._min_runs)}:
            before, after, reach, limit = self._compare(
                np.maximum(at - width, start), at, np.minimum(at + width, end)
            )
            gap = np.abs(np.log((after + self._measured.floor) / (before + self._measured.floor)))
            best = np.maximum(best, np.where(np.abs(after - before) > limit, gap / reach, 0).max(axis=1))
        return int(at[best.argmax()]) if best.any() else None

    def _compare(self, start: Ints, at: Ints, end: Ints) -> tuple[Floats, Floats, Floats, Floats]:
        """The levels before and after each place, and the least change in logarithms and as it is."""
        left, right = (at - start)[:, None], (end - at)[:, None]
        before = np.exp((self._sums[at] - self._sums[start]) / left) - self._measured.floor
        after = np.exp((self._sums[end] - self._sums[at]) / right) - self._measured.floor
        reach = self._reach * np.sqrt(1 / left + 1 / right)
        lower = np.minimum(before, after).clip(0)
        return before, after, reach, least_change(lower, self._measured.floor, reach, self._thresholds)

    def _describe(self, start: int, at: int, end: int) -> Shift | None:
        measured = self._measured
        if min(at - start, end - at) < self._min_runs:
            return None
        start, end = max(start, at - WIDEST), min(end, at + WIDEST)
        before, after, _, limit = (each[0] for each in self._compare(*np.array([[start], [at], [end]])))
        # A slow slide also differs between two windows, but does not cross over at one run.
        middle = np.log((before + measured.floor) * (after + measured.floor)) / 2
        is_above = self._logs[start:end] > middle
        is_clean = np.abs(is_above[at - start :].mean(axis=0) - is_above[: at - start].mean(axis=0)) >= 0.7
        unit_net = np.median(measured.amounts[at:end], axis=0) - np.median(measured.amounts[start:at], axis=0)
        found = []
        for sign in (1, -1):
            net = sign * (after - before)
            movement = Movement(
                is_clean & (net > limit), net, limit, np.minimum(before, after), sign * unit_net
            )
            found += [(code, movement, sign) for code in causes(measured, movement)[:1]]
        if not found:
            return None
        is_peak = measured.of_kind(PEAK)
        code, movement, sign = max(found, key=lambda each: (not is_peak[each[0]], each[1].net[each[0]]))
        cause = described(
            measured, movement, code, self._metric.grown if sign > 0 else self._metric.shrunk, sign
        )
        base = max(before[code], 0)
        return Shift(at, cause._replace(base=base, net=max(after[code], 0) - base))


def _without_blips(logs: Floats, min_runs: int, reach: Floats) -> Floats:
    """Values far from their neighbours' median take its place, unless `min_runs` in a row agree."""
    padded = np.pad(logs, ((min_runs - 1, min_runs - 1), (0, 0)), mode="edge")
    # At the ends, the median of the nearest runs stands in for those that are missing.
    padded[: min_runs - 1] = np.median(logs[: 2 * min_runs - 1], axis=0)
    padded[len(logs) + min_runs - 1 :] = np.median(logs[1 - 2 * min_runs :], axis=0)
    medians = np.median(sliding_window_view(padded, 2 * min_runs - 1, axis=0), axis=2)
    return np.where(np.abs(logs - medians) > reach, medians, logs)
