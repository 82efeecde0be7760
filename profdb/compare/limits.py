"""How far one run may lie above its baseline."""

import numpy as np

from profdb.compare import robust
from profdb.compare.causes import Movement
from profdb.compare.suspects import EVERYTHING, INPUT, PEAK, STEP, Lineup
from profdb.compare.thresholds import Thresholds
from profdb.tables import Floats

# For all suspects together.
FALSE_ALARM_RATE = 0.01
# A baseline this short says little about its spread, so a usual one counts as this many more runs.
_ASSUMED_RUNS = {1: 10, 2: 4, 3: 2, 4: 1}
# By side: of a part against the others, and of a whole run.
_ASSUMED_SPREAD = {"host": (0.06, 0.15), "device": (0.02, 0.03), "exact": (0.01, 0.01)}
# Layers and ops of one model scatter alike, so their common spread counts as this many more runs.
_POOLED_RUNS = 3


def judge(lineup: Lineup, errors: Floats, side: str, thresholds: Thresholds) -> tuple[Movement, Floats]:
    """The last run against the others, and the baseline's values. `errors` is its noise between steps."""
    logs, runs = _without_outliers(lineup.logs[:-1]), len(lineup.values) - 1
    variance, degrees = pooled(lineup, logs.var(axis=0) * runs, runs - 1)
    part, whole = _ASSUMED_SPREAD[side]
    assumed = np.select([lineup.of_kind(PEAK), lineup.of_kind(EVERYTHING, STEP, INPUT)], [0.02, whole], part)
    extra = _ASSUMED_RUNS.get(runs, 0)
    variance, degrees = (variance * degrees + extra * assumed**2) / (degrees + extra), degrees + extra
    # What slows a machine hits some kinds of op harder than others.
    variance = variance + lineup.of_kind("op") * np.log(lineup.layer_drift[:-1]).var()
    # A run that is noisier in itself than the baseline is between runs needs more room.
    own_variance = np.maximum(variance, (errors / (lineup.values[-1] + lineup.floor)) ** 2)
    reach = robust.critical(FALSE_ALARM_RATE * lineup.alarm_share, degrees) * np.sqrt(
        own_variance + variance / runs
    )
    base = np.maximum(np.exp(logs.mean(axis=0)) - lineup.floor, 0)
    limit = least_change(lineup, base, reach, thresholds)
    net = lineup.values[-1] - base
    unit_net = lineup.amounts[-1] - np.median(lineup.amounts[:-1], axis=0)
    return Movement(net > limit, net, limit, base, unit_net), base


def pooled(lineup: Lineup, squares: Floats, degrees: float) -> tuple[Floats, Floats]:
    """Each suspect's variance and its degrees of freedom, from its sum of squares."""
    alike = lineup.of_kind("layer", "op")
    if not degrees or alike.sum() < 3:
        return squares / max(degrees, 1), np.full(len(squares), float(degrees))
    common = (
        np.quantile(squares[alike], 0.5, weights=lineup.alarm_share[alike], method="inverted_cdf") / degrees
    )
    extra = _POOLED_RUNS * alike
    return (squares + extra * common) / (degrees + extra), degrees + extra.astype(np.float64)


def least_change(lineup: Lineup, base: Floats, reach: Floats, thresholds: Thresholds) -> Floats:
    """`reach` is in logarithms."""
    by_chance = (base + lineup.floor) * np.expm1(np.minimum(reach, 50))
    return np.asarray(np.maximum(by_chance, thresholds.min_effect * base).clip(lineup.floor), np.float64)


def _without_outliers(logs: Floats) -> Floats:
    """One bad run in a baseline must not make room for the next."""
    if len(logs) < 5:
        return logs
    middle = np.median(logs, axis=0)
    reach = np.maximum(5 * robust.MAD_TO_SD * np.median(np.abs(logs - middle), axis=0), 0.05)
    return logs.clip(middle - reach, middle + reach)
