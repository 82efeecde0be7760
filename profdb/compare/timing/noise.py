"""The one noise model of `diff`, `check` and `changes`: how far an unchanged amount moves between runs.

It works on the logarithm of an amount plus a floor, and bounds a change with Student's t.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from profdb.compare.load.outliers import MAD_TO_SD, without_outliers
from profdb.compare.thresholds import OUTLIER_DEVIATIONS
from profdb.model.aliases import Floats, Mask

# A few runs say little about their spread, so an assumed one counts as this many more, by their degrees of freedom.
_ASSUMED_RUNS = {0: 10, 1: 4, 2: 2, 3: 1}
# The parts of one model scatter alike, so their common spread counts as this many more runs.
_POOLED_RUNS = 3
# No float holds the exponential of much more.
_LARGEST_LOGARITHM = 50
# These give Student's t to three digits.
_SMALLEST_ANGLE, _ANGLES = 1e-9, 10_000


class Spread(NamedTuple):
    """What some runs show: each column's sum of squares, and their degrees of freedom."""

    squares: Floats
    degrees: float

    @staticmethod
    def within(*groups: Floats) -> "Spread":
        """Among runs that should be equal. One bad run must not make room for the next."""
        squares = sum(without_outliers(logs).var(axis=0) * len(logs) for logs in groups)
        return Spread(np.asarray(squares), sum(len(logs) - 1 for logs in groups))

    @staticmethod
    def along(logs: Floats) -> "Spread":
        """Between neighbours in a history. Clipping takes its shifts out."""
        steps = np.abs(np.diff(logs, axis=0))
        steps = steps.clip(max=OUTLIER_DEVIATIONS * MAD_TO_SD * np.median(steps, axis=0))
        # Neighbouring differences share a run, so each is worth two thirds of an independent one.
        degrees = 2 / 3 * len(steps)
        return Spread((steps**2).mean(axis=0) / 2 * degrees, degrees)


class Noise:
    def __init__(self, spread: Spread, assumed: Floats | float, pool_weights: Floats) -> None:
        """Columns with a weight scatter alike. `assumed` is the standard deviation without any evidence."""
        squares, degrees = spread
        self.degrees = np.full(len(squares), float(degrees))
        if degrees and (alike := pool_weights > 0).sum() >= _POOLED_RUNS:
            common = np.percentile(squares[alike], 50, weights=pool_weights[alike], method="inverted_cdf")
            squares = squares + _POOLED_RUNS * alike * common / degrees
            self.degrees += _POOLED_RUNS * alike
        extra = _ASSUMED_RUNS.get(round(degrees), 0)
        self.degrees += extra
        self.variance: Floats = (squares + extra * np.square(assumed)) / self.degrees

    def critical(self, alpha: Floats | float) -> Floats:
        """The value that Student's t exceeds with probability `alpha`, for each column."""
        log_alpha = np.log(np.broadcast_to(alpha, self.degrees.shape))
        values = np.empty(len(self.degrees))
        for degrees in np.unique(self.degrees).tolist():
            own = self.degrees == degrees
            values[own] = np.exp(np.interp(log_alpha[own], *_student_tail(degrees)))
        return values


class Shift(NamedTuple):
    """By column: the two levels, and what their difference must exceed to be both real and large enough."""

    before: Floats
    after: Floats
    limit: Floats

    @property
    def net(self) -> Floats:
        return self.after - self.before

    @property
    def is_real(self) -> Mask:
        return np.abs(self.net) > self.limit


class Scale(NamedTuple):
    """How the columns of a matrix of runs are judged. A field holds one value for all, or one for each."""

    # The least change that matters. It also keeps the logarithms of small amounts calm.
    floor: Floats | float
    min_effect: float
    assumed_spread: Floats | float
    false_alarm_rate: Floats | float
    # Columns with a weight scatter alike.
    pool_weights: Floats | float = 0

    def logs(self, amounts: Floats) -> Floats:
        return np.asarray(np.log(amounts.clip(0) + self.floor), np.float64)

    def noise(self, spread: Spread) -> Noise:
        return Noise(spread, self.assumed_spread, np.broadcast_to(self.pool_weights, spread.squares.shape))

    def shift(self, logs_before: Floats, logs_after: Floats, reach: Floats) -> Shift:
        """`reach` is how far the logarithms differ by chance."""
        before, after = ((np.exp(logs) - self.floor).clip(0) for logs in (logs_before, logs_after))
        lower = np.minimum(before, after)
        by_chance = (lower + self.floor) * np.expm1(np.minimum(reach, _LARGEST_LOGARITHM))
        return Shift(before, after, np.maximum(by_chance, self.min_effect * lower).clip(self.floor))

    def compare(
        self, base: Floats, new: Floats, own_error: Floats | float = 0, more_variance: Floats | float = 0
    ) -> Shift:
        """Each has one row per run. New runs whose steps scatter by `own_error` need more room."""
        before, after = self.logs(base), self.logs(new)
        noise = self.noise(Spread.within(before, after))
        variance = noise.variance + more_variance
        own_variance = np.maximum(variance, np.square(own_error / np.exp(after[-1])))
        reach = noise.critical(self.false_alarm_rate) * np.sqrt(
            variance / len(before) + own_variance / len(after)
        )
        return self.shift(without_outliers(before).mean(axis=0), without_outliers(after).mean(axis=0), reach)


@lru_cache(64)
def _student_tail(degrees: float) -> tuple[Floats, Floats]:
    """Logarithms of rising tail probabilities, and of their t. With t = √n cot φ, the density is sin(φ)^(n-1)."""
    angles = np.geomspace(_SMALLEST_ANGLE, np.pi / 2, _ANGLES)
    density = (degrees - 1) * np.log(np.sin((angles[1:] + angles[:-1]) / 2))
    tail = np.logaddexp.accumulate(density + np.log(np.diff(angles)))
    return tail - tail[-1] - np.log(2), np.log(np.sqrt(degrees) / np.tan(angles[1:]))
