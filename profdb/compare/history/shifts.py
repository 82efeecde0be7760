"""The runs of a history at which its times moved and stayed. A comparison then says whether they did, and why."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from profdb.compare.causes.memory import peak_scale
from profdb.compare.load.calls import IDLE_WAIT, OVERLAP, Kind, Unit
from profdb.compare.thresholds import (
    FALSE_ALARM_RATES,
    FALSE_SHIFT_RATE,
    NEARLY_ALL,
    OUTLIER_DEVIATIONS,
    WHOLE_SPREAD,
    Thresholds,
)
from profdb.compare.timing.drift import DriftGauge
from profdb.compare.timing.groups import Groups
from profdb.compare.timing.noise import Scale, Spread
from profdb.compare.timing.speed import least_amount
from profdb.model.aliases import Floats, Ints

# Windows of several widths find both a short, large shift and a long, small one.
WINDOWS = (5, 8, 16)


def time_shifts(
    units: list[Unit], amounts: Floats, peaks: Floats, noise: str, min_runs: int, thresholds: Thresholds
) -> list[int]:
    """The position of the first run after each. `amounts` has one row per run, and `noise` names their side."""
    searches = [
        _Search(scale, values, min_runs)
        for scale, values in _columns(units, amounts, peaks, noise, thresholds)
        if values.size
    ]
    edges, segments = [], [(0, len(amounts))]
    while segments:
        start, end = segments.pop()
        at = np.arange(start + min_runs, end - min_runs + 1)
        strengths = (
            np.max([search.strengths(start, at, end) for search in searches], axis=0)
            if len(at) and searches
            else at * 0
        )
        if strengths.any():
            edges.append(best := int(at[strengths.argmax()]))
            segments += [(start, best), (best, end)]
    return sorted(edges)


def _columns(
    units: list[Unit], amounts: Floats, peaks: Floats, noise: str, thresholds: Thresholds
) -> Iterator[tuple[Scale, Floats]]:
    """What `check` tests: the layers and ops, everything alike, each wait, and the peak."""
    is_own = np.array([unit.kind in (Kind.COMPUTE, Kind.ERRATIC, Kind.PYTHON) for unit in units])
    own, times = [unit for unit, chosen in zip(units, is_own, strict=True) if chosen], amounts[:, is_own]
    reference = np.median(times, axis=0)
    floor = least_amount(float(np.median(times.sum(axis=1))) or 1, thresholds)
    gauge = DriftGauge(own, reference) if noise != "exact" and own else None
    groups = Groups(own, times, reference, floor)
    yield groups.scale(noise, thresholds), groups.without_drift(times, gauge)
    if gauge:
        drifts = np.array([[gauge.of_layers(run)] for run in times])
        yield (
            Scale(floor, thresholds.min_effect, WHOLE_SPREAD[noise], FALSE_ALARM_RATES["everything"]),
            drifts * reference.sum(),
        )
        is_wait = [unit.kind == Kind.WAIT and unit != OVERLAP.unit for unit in units]
        waits = amounts + np.outer(
            amounts @ [unit.kind == Kind.PYTHON for unit in units], [unit == IDLE_WAIT.unit for unit in units]
        )
        yield (
            Scale(floor, 0, WHOLE_SPREAD["host"], FALSE_ALARM_RATES["figure"]),
            waits[:, is_wait] / (drifts if noise == "host" else 1),
        )
    if not np.isnan(peaks).all():
        yield peak_scale(thresholds), np.where(np.isnan(peaks), np.nanmedian(peaks), peaks)[:, None]


class _Search:
    def __init__(self, scale: Scale, values: Floats, min_runs: int) -> None:
        logs = scale.logs(values)
        noise, places = scale.noise(Spread.along(logs)), len(logs) - 2 * min_runs + 1
        share = np.divide(scale.false_alarm_rate, sum(FALSE_ALARM_RATES.values()))
        deviation = np.sqrt(noise.variance)
        self._scale, self._min_runs = scale, min_runs
        self._reach = noise.critical(FALSE_SHIFT_RATE * share / (2 * places)) * deviation
        self._logs = _without_blips(logs, min_runs, OUTLIER_DEVIATIONS * deviation)
        self._sums = np.cumsum(np.vstack((np.zeros(logs.shape[1]), self._logs)), axis=0)

    def strengths(self, start: int, at: Ints, end: int) -> Floats:
        """For each place: how far its largest real shift lies beyond chance, or zero."""
        best = np.zeros(len(at))
        for width in {self._min_runs, *(each for each in WINDOWS if each > self._min_runs)}:
            first, last = np.maximum(at - width, start), np.minimum(at + width, end)
            left, right = (at - first)[:, None], (last - at)[:, None]
            before, after = (
                (self._sums[at] - self._sums[first]) / left,
                (self._sums[last] - self._sums[at]) / right,
            )
            reach = self._reach * np.sqrt(1 / left + 1 / right)
            strength = (
                np.abs(after - before)
                / reach.clip(np.finfo(float).eps)
                * self._scale.shift(before, after, reach).is_real
            )
            for place in np.flatnonzero(strength.any(axis=1)).tolist():
                # A slow slide also differs between two windows, but does not cross over at one run.
                is_above = self._logs[first[place] : last[place]] > (before[place] + after[place]) / 2
                sides = np.split(is_above, [int(left[place, 0])])
                strength[place] *= np.abs(sides[1].mean(axis=0) - sides[0].mean(axis=0)) >= NEARLY_ALL
            best = np.maximum(best, strength.max(axis=1))
        return best


def _without_blips(logs: Floats, min_runs: int, reach: Floats) -> Floats:
    """Values far from their neighbours' median take its place, unless `min_runs` in a row agree."""
    padded = np.pad(logs, ((min_runs - 1, min_runs - 1), (0, 0)), mode="edge")
    # At the ends, the median of the nearest runs stands in for those that are missing.
    padded[: min_runs - 1] = np.median(logs[: 2 * min_runs - 1], axis=0)
    padded[len(logs) + min_runs - 1 :] = np.median(logs[1 - 2 * min_runs :], axis=0)
    medians = np.median(sliding_window_view(padded, 2 * min_runs - 1, axis=0), axis=2)
    return np.where(np.abs(logs - medians) > reach, medians, logs)
