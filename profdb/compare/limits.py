"""How far one run may lie above its baseline."""

import numpy as np

from profdb.compare import robust
from profdb.compare.causes import Movement
from profdb.compare.components import History, Measurements, measure
from profdb.compare.kinds import COLLECTIVE, LAYER, OP, PEAK, PYTHON
from profdb.compare.metrics import TIME, Metric
from profdb.compare.noise import Spread, least_change, without_outliers
from profdb.compare.thresholds import Thresholds
from profdb.model.aliases import Floats

# For all components together.
FALSE_ALARM_RATE = 0.01
# By side: of a part against the others, and of a whole run.
_ASSUMED_SPREAD = {"host": (0.06, 0.15), "device": (0.02, 0.03), "exact": (0.01, 0.01)}
_PEAK_SPREAD, _RAGGED_SPREAD = 0.02, 0.15


def whole_run_spread(side: str | None) -> float:
    return _ASSUMED_SPREAD[side or "exact"][1]


def assumed_spread(measured: Measurements, metric: Metric, side: str, is_ragged: bool = False) -> Floats:
    part, whole = _ASSUMED_SPREAD[side if metric == TIME else "exact"]
    is_part = measured.of_kind(LAYER, OP, COLLECTIVE, PYTHON)
    spread = np.select([is_part, measured.of_kind(PEAK)], [part, _PEAK_SPREAD], whole)
    return np.asarray(
        np.hypot(spread, _RAGGED_SPREAD * is_ragged * (~is_part | (metric != TIME))), np.float64
    )


def judge(
    history: History,
    by_step: Floats,
    metric: Metric,
    side: str,
    thresholds: Thresholds,
    is_ragged: bool = False,
) -> tuple[Measurements, Movement]:
    """The candidate is the history's last run, and `by_step` has its amounts by unit and step."""
    measured = measure(history, slice(-1), metric, thresholds)
    by_step = by_step / measured.drift[-1]
    by_component = np.array([by_step[each.units].sum(axis=0) for each in measured.components])
    errors = robust.standard_error(by_component.reshape(-1, by_step.shape[1]), by_step.sum(axis=0))
    errors *= ~measured.of_kind(PYTHON) / (measured.values[-1] + measured.floor)
    logs = measured.logs[:-1]
    noise = measured.noise(Spread.within(logs), assumed_spread(measured, metric, side, is_ragged))
    # What slows a machine hits some kinds of op harder than others.
    noise.variance += measured.of_kind(OP) * np.log(measured.layer_drift[:-1]).var()
    variance = noise.of_mean(1, errors) + noise.of_mean(len(logs))
    reach = noise.critical(FALSE_ALARM_RATE * measured.alarm_share) * np.sqrt(variance)
    base = np.maximum(np.exp(without_outliers(logs).mean(axis=0)) - measured.floor, 0)
    limit = least_change(base, measured.floor, reach, thresholds)
    for code in np.flatnonzero(measured.of_kind(PYTHON)).tolist():
        # Where a layer often stalls, all of a few steps can. Its least step must then pass the usual ones.
        usual = measured.amounts[:-1, measured.components[code].units].sum(axis=1)
        limit[code] = max(limit[code], np.quantile(usual, 0.9) - base[code])
    net = measured.values[-1] - base
    unit_net = measured.amounts[-1] - np.median(measured.amounts[:-1], axis=0)
    return measured, Movement(net > limit, net, limit, base, unit_net)
