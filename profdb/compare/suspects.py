"""Everything that a regression can be blamed on, measured in each of some comparable runs."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from profdb.compare.drift import DriftGauge
from profdb.compare.metrics import TIME, Metric
from profdb.compare.naming import NO_LAYER, Unit
from profdb.compare.thresholds import Thresholds
from profdb.model.tables import Floats, Ints, Mask
from profdb.query.session import Session

INPUT, EVERYTHING, STEP, PEAK = "input", "everything", "step", "memory"
_RUN_WIDE = {INPUT: "input", EVERYTHING: "everything alike", STEP: "time between ops", PEAK: "peak memory"}
# How the allowed rate of false alarms is shared out. Within a kind it goes by size.
_ALARM_SHARES = {
    "layer": 0.52,
    "op": 0.03,
    "collective": 0.05,
    INPUT: 0.05,
    EVERYTHING: 0.2,
    STEP: 0.05,
    PEAK: 0.1,
}
_DEEPEST = 8


class Suspect(NamedTuple):
    kind: str
    name: str
    # Positions among the units; none for what concerns a whole run.
    units: Ints


class RunFigures(NamedTuple):
    """NaN where unknown."""

    step_time_ps: float
    input_wait_ps: float
    peak_bytes: float


def run_figures(session: Session) -> dict[str, RunFigures]:
    rows = session.query(
        """select run, step_time_ps, typical_wait_ps, peak_bytes
        from runs left join input_waits using (run) left join _run_peaks using (run)"""
    ).rows
    return {run: RunFigures(*np.array(figures, np.float64)) for run, *figures in rows}


@dataclass
class Lineup:
    """Each matrix has one row per run."""

    units: list[Unit]
    # By unit, with each run's drift taken out.
    amounts: Floats
    drift: Floats
    layer_drift: Floats
    suspects: list[Suspect]
    # By suspect, as measured and with the drift taken out.
    measured: Floats
    values: Floats
    # The least growth that matters for each suspect. It also keeps logarithms of small values calm.
    floor: Floats
    # Each suspect's part of the allowed rate of false alarms.
    alarm_share: Floats

    @property
    def logs(self) -> Floats:
        return np.log(self.values + self.floor)

    def of_kind(self, *kinds: str) -> Mask:
        return np.array([suspect.kind in kinds for suspect in self.suspects])


def line_up(
    units: list[Unit],
    amounts: Floats,
    figures: list[RunFigures],
    usual: slice,
    metric: Metric,
    thresholds: Thresholds,
) -> Lineup:
    """`usual` picks the runs that drift is measured against."""
    reference = np.median(amounts[usual], axis=0)
    drift = layer_drift = np.ones(len(amounts))
    if metric == TIME:
        gauge = DriftGauge(units, reference)
        drift = np.array([gauge.of_ops(row).factor for row in amounts])
        layer_drift = np.array([gauge.of_layers(row).factor for row in amounts])
    computes = np.array([unit.kind == "compute" or metric != TIME for unit in units])
    # A slow machine excuses slow waiting, but waiting need not shrink on a fast one.
    excuse = np.maximum(drift, 1)
    corrected = amounts / np.where(computes, drift[:, None], excuse[:, None])
    whole = float(reference[computes].sum() or reference.sum() or amounts.sum(axis=1).max())
    least = max(thresholds.min_share, 1e-4) * whole
    suspects, measured = [], []
    for each in _groups(units, metric):
        if (sums := amounts[:, each.units].sum(axis=1)).max() >= least:
            suspects.append(each)
            measured.append(sums)
    divisors = {"layer": layer_drift, "op": drift, "collective": excuse}
    values = [sums / divisors[each.kind] for each, sums in zip(suspects, measured, strict=True)]
    floor = [least] * len(suspects)

    def add(kind: str, as_measured: Floats, divisor: Floats | float, its_floor: float) -> None:
        if not np.isnan(as_measured).all():
            usual_value = np.nanmedian(as_measured)
            suspects.append(Suspect(kind, _RUN_WIDE[kind], np.zeros(0, np.int64)))
            measured.append(np.where(np.isnan(as_measured), usual_value, as_measured))
            values.append(np.where(np.isnan(as_measured), usual_value, as_measured / divisor))
            floor.append(its_floor)

    step, wait, peak = np.array(figures).T
    if metric == TIME:
        step_ps = whole if np.isnan(step).all() else float(np.nanmedian(step))
        waiting = amounts[:, [unit.kind == "input" for unit in units]].sum(axis=1)
        # An unmarked run did not wait. Waits are erratic, so they count only by what they add to the step.
        add(
            INPUT,
            waiting if np.isnan(wait).all() else np.nan_to_num(wait),
            excuse,
            max(thresholds.min_effect, least / whole) * step_ps,
        )
        add(EVERYTHING, whole * drift, 1, least)
        add(STEP, step, np.maximum(excuse, layer_drift), least / whole * step_ps)
    if metric.name != "flops":
        add(PEAK, peak, 1, 1)
    matrix = np.array(values).T.reshape(len(amounts), -1)
    shares = _alarm_shares(suspects, matrix.mean(axis=0))
    return Lineup(
        units,
        corrected,
        drift,
        layer_drift,
        suspects,
        np.array(measured).T.reshape(matrix.shape),
        matrix,
        np.array(floor),
        shares,
    )


def _groups(units: list[Unit], metric: Metric) -> list[Suspect]:
    members: dict[tuple[str, str], list[int]] = defaultdict(list)
    for code, unit in enumerate(units):
        if unit.kind == "collective":
            members["collective", unit.op].append(code)
        elif unit.kind == "compute" or metric != TIME:
            members["op", unit.op].append(code)
            levels = unit.layer.split("/") if unit.layer != NO_LAYER else []
            for depth in range(1, min(len(levels), _DEEPEST) + 1):
                members["layer", "/".join(levels[:depth])].append(code)
    return [Suspect(kind, name, np.array(codes)) for (kind, name), codes in members.items()]


def _alarm_shares(suspects: list[Suspect], sizes: Floats) -> Floats:
    kinds = np.array([suspect.kind for suspect in suspects])
    shares = np.zeros(len(suspects))
    for kind in set(kinds.tolist()):
        own = np.maximum(sizes[kinds == kind], 1e-9)
        shares[kinds == kind] = _ALARM_SHARES[kind] * own / own.sum()
    return shares / shares.sum() if len(shares) else shares
