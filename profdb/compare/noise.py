"""The one noise model of `diff`, `check` and `changes`: how far an unchanged amount moves between runs.

It works on the logarithm of an amount plus a floor, and bounds a change with Student's t.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from profdb.compare.robust import MAD_TO_SD
from profdb.compare.thresholds import Thresholds
from profdb.model.aliases import Floats

# A few runs say little about their spread, so an assumed one counts as this many more, by their degrees of freedom.
_ASSUMED_RUNS = {0: 10, 1: 4, 2: 2, 3: 1}
# The parts of one model scatter alike, so their common spread counts as this many more runs.
_POOLED_RUNS = 3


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
        steps = steps.clip(max=3 * MAD_TO_SD * np.median(steps, axis=0))
        # Neighbouring differences share a run, so each is worth two thirds of an independent one.
        degrees = 2 / 3 * len(steps)
        return Spread((steps**2).mean(axis=0) / 2 * degrees, degrees)


class Noise:
    def __init__(self, spread: Spread, assumed: Floats | float, pool_weights: Floats) -> None:
        """Columns with a weight scatter alike. `assumed` is the standard deviation without any evidence."""
        squares, degrees = spread
        self.degrees = np.full(len(squares), float(degrees))
        if degrees and (alike := pool_weights > 0).sum() >= 3:
            common = np.quantile(squares[alike], 0.5, weights=pool_weights[alike], method="inverted_cdf")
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

    def of_mean(self, runs: Floats | float, own_error: Floats | float = 0) -> Floats:
        """The variance of the mean of some runs. Runs that are noisier in themselves need more room."""
        return np.asarray(np.maximum(self.variance, np.square(own_error)) / runs, np.float64)


def least_change(base: Floats, floor: Floats | float, reach: Floats, thresholds: Thresholds) -> Floats:
    """What a change must exceed to be both real and large enough. `reach` is in logarithms."""
    by_chance = (base + floor) * np.expm1(np.minimum(reach, 50))
    return np.asarray(np.maximum(by_chance, thresholds.min_effect * base).clip(floor), np.float64)


@lru_cache(64)
def _student_tail(degrees: float) -> tuple[Floats, Floats]:
    """Logarithms of rising tail probabilities, and of their t. With t = √n cot φ, the density is sin(φ)^(n-1)."""
    angles = np.concatenate(
        (np.geomspace(1e-9, 0.1, 2000, endpoint=False), np.linspace(0.1, np.pi / 2, 6000))
    )
    density = (degrees - 1) * np.log(np.sin((angles[1:] + angles[:-1]) / 2))
    tail = np.logaddexp.accumulate(density + np.log(np.diff(angles)))
    return tail - tail[-1] - np.log(2), np.log(np.sqrt(degrees) / np.tan(angles[1:]))


def without_outliers(logs: Floats) -> Floats:
    if len(logs) < 5:
        return logs
    middle = np.median(logs, axis=0)
    reach = np.maximum(5 * MAD_TO_SD * np.median(np.abs(logs - middle), axis=0), 0.05)
    return logs.clip(middle - reach, middle + reach)
