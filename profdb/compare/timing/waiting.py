"""Whether steps wait longer or less than the baseline's do."""

from collections.abc import Iterator
from operator import truediv
from typing import NamedTuple

import numpy as np

from profdb.compare.load.outliers import level_of, steady
from profdb.compare.thresholds import (
    CLEARLY_LONGER,
    FALSE_ALARM_RATES,
    MOST,
    NOTABLE,
    RUNS_TO_CONFIRM,
    STEPS_TO_CONFIRM,
    WHOLE_SPREAD,
)
from profdb.compare.timing.noise import Scale
from profdb.model.aliases import Floats

# A wait is long if this many in a hundred are shorter.
_LONG_WAIT_PERCENTILE = 90


class Waits(NamedTuple):
    """One wait in each step of each run, as measured; and how much each run's drift could have lengthened it."""

    base: list[Floats]
    new: list[Floats]
    base_drifts: Floats
    new_drifts: Floats

    @property
    def before(self) -> float:
        """At the baseline's speed."""
        return float(level_of(_usual(self.base)[:, 0] / self.base_drifts))

    @property
    def net(self) -> float:
        """A sleep does not follow the machine's speed, so only the wait that there was before is taken to drift."""
        return float(level_of(_usual(self.new)[:, 0]) - self.before * level_of(self.new_drifts))

    def differ(self, floor: float) -> bool:
        if not has_enough_runs(len(self.base), len(self.new)):
            return self.differ_in_steps(NOTABLE)
        scale = Scale(floor, 0, WHOLE_SPREAD["host"], FALSE_ALARM_RATES["figure"])
        shifts = (scale.compare(_usual(base), _usual(new)) for base, new in self._views())
        return all(shift.is_real[0] and shift.net[0] * self.net > 0 for shift in shifts)

    def differ_in_steps(self, least_share: float) -> bool:
        """Stalls are common, so a gain must show in most steps. A loss may recur in some, as a loader's does."""
        is_loss = all(_wait_longer(new, base, least_share) for base, new in self._views())
        return is_loss or all(_wait_longer(base, new, max(least_share, MOST)) for base, new in self._views())

    def _views(self) -> Iterator[tuple[list[Floats], list[Floats]]]:
        """A wait may follow the drift or not, so a change must show either way."""
        yield self.base, self.new
        yield list(map(truediv, self.base, self.base_drifts)), list(map(truediv, self.new, self.new_drifts))


def _wait_longer(runs: list[Floats], others: list[Floats], least_share: float) -> bool:
    long_wait = max(np.percentile(np.concatenate(others), _LONG_WAIT_PERCENTILE), 0)
    is_longer = np.concatenate(runs) > CLEARLY_LONGER * long_wait
    return bool(is_longer.sum() >= STEPS_TO_CONFIRM and is_longer.mean() > least_share)


def has_enough_runs(base: int, new: int) -> bool:
    """More runs of the candidate show the spread as well as more of the baseline."""
    return base + new - 1 >= RUNS_TO_CONFIRM


def _usual(runs: list[Floats]) -> Floats:
    return np.array([steady(steps[None]).mean(axis=1) for steps in runs])
