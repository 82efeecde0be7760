"""Paired work with its drift taken out, so that all times stand at the baseline's speed."""

import numpy as np

from profdb.compare.load.calls import OVERLAP, WORK, Kind
from profdb.compare.load.outliers import level_of
from profdb.compare.thresholds import (
    NOTABLE,
    PART_SPREAD,
    UNCHANGED_TO_MEASURE_DRIFT,
    WHOLE_SPREAD,
    Thresholds,
)
from profdb.compare.timing.drift import slowness
from profdb.compare.timing.speed import judge_speeds
from profdb.compare.timing.unchanged import Unchanged
from profdb.compare.work.paired import Paired
from profdb.compare.work.sides import Side
from profdb.model.aliases import Floats


class Timed:
    def __init__(self, paired: Paired, thresholds: Thresholds, is_one_hardware: bool) -> None:
        self._paired, base, new = paired, paired.base, paired.new
        self.unchanged = same = Unchanged(base, new, paired.pairing, paired.is_timed)
        has_drift = (
            paired.is_timed and is_one_hardware and same.share >= UNCHANGED_TO_MEASURE_DRIFT[paired.side]
        )
        noise, by_step = paired.side if paired.is_timed else "exact", same.by_step(paired.loader.units.items)
        self.speeds = judge_speeds(
            same.units, same.base, same.new, by_step, base.whole, noise, thresholds, has_drift
        )
        self.drifts = self.speeds.base_drifts, self.speeds.new_drifts
        # For each side: by part, its usual amount.
        self.levels = self._level(base, self.drifts[0]), self._level(new, self.drifts[1])

    @property
    def scatter(self) -> float:
        """How far one op's time is off by chance. On a device that is too little to matter for a price."""
        if self._paired.side == "device":
            return 0
        if self.speeds.drift != 1:
            return max(self.speeds.scatter, PART_SPREAD["host"])
        # Without a drift to take out, all of a run's spread is in each op's time.
        return max(
            WHOLE_SPREAD["host"], float(np.log([each.whole for each in self._paired.base.samples]).std())
        )

    @property
    def is_ragged(self) -> bool:
        calls = [part.call for part in self._paired.new.parts]
        work = self.levels[1] * [call.kind in WORK for call in calls]
        return bool(work @ [call.is_ragged for call in calls] > NOTABLE * work.sum())

    @property
    def drifting(self) -> float:
        """The part of the candidate's step that follows the drift."""
        base, new, is_host = self._paired.base, self._paired.new, self._paired.side == "host"
        work = [-1 if part.call == OVERLAP else part.call.kind == Kind.COMPUTE for part in new.parts]
        python = [is_host and part.call.kind == Kind.PYTHON for part in base.parts]
        return float(self.levels[1] @ work + self.levels[0] @ python)

    def _level(self, side: Side, drifts: Floats) -> Floats:
        by_part = np.array([slowness(part.call, self._paired.side, drifts) for part in side.parts])
        return level_of(side.usual / by_part.T)
