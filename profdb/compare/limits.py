"""How far one run may lie above its baseline."""

import numpy as np

from profdb.compare import robust
from profdb.compare.causes import Movement
from profdb.compare.metrics import TIME, Metric
from profdb.compare.naming import Unit
from profdb.compare.suspects import EVERYTHING, INPUT, PEAK, STEP, Lineup, RunFigures, line_up
from profdb.compare.thresholds import Thresholds
from profdb.model.tables import Floats

# For all suspects together.
FALSE_ALARM_RATE = 0.01
# A baseline this short says little about its spread, so a usual one counts as this many more runs.
_ASSUMED_RUNS = {1: 10, 2: 4, 3: 2, 4: 1}
# By side: of a part against the others, and of a whole run.
_ASSUMED_SPREAD = {"host": (0.06, 0.15), "device": (0.02, 0.03), "exact": (0.01, 0.01)}
# Layers and ops of one model scatter alike, so their common spread counts as this many more runs.
_POOLED_RUNS = 3


def judge(
    units: list[Unit],
    baseline: Floats,
    by_step: Floats,
    figures: list[RunFigures],
    metric: Metric,
    side: str,
    thresholds: Thresholds,
) -> tuple[Lineup, Movement]:
    """`baseline` is by run and unit, and the judged run by unit and step. Its figures come last."""
    amounts = np.vstack((baseline, by_step.mean(axis=1)))
    lineup = line_up(units, amounts, figures, slice(-1), metric, thresholds)
    by_step = by_step / lineup.drift[-1]
    by_suspect = np.array([by_step[suspect.units].sum(axis=0) for suspect in lineup.suspects])
    errors = robust.standard_error(by_suspect.reshape(-1, by_step.shape[1]), by_step.sum(axis=0))
    return lineup, _movement(lineup, errors, side if metric == TIME else "exact", thresholds)


def _movement(lineup: Lineup, errors: Floats, side: str, thresholds: Thresholds) -> Movement:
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
    return Movement(net > limit, net, limit, base, unit_net)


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
