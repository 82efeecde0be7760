"""Whether the same work ran at another speed: in some layers or ops, or everywhere."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from profdb.compare.load.calls import Unit
from profdb.compare.thresholds import (
    CLEARLY_LONGER,
    FALSE_ALARM_RATES,
    RUNS_TO_CONFIRM,
    WHOLE_SPREAD,
    Thresholds,
)
from profdb.compare.timing.drift import DriftGauge
from profdb.compare.timing.groups import Group, Groups
from profdb.compare.timing.noise import Scale
from profdb.model.aliases import Floats

# Keeps a minimum share of zero from having no logarithm.
_TINY = 1e-6


class Moved(NamedTuple):
    # Its units are those that no earlier one has.
    group: Group
    # The change that it had to exceed.
    limit: float


@dataclass
class Speeds:
    moved: list[Moved]
    # By run, beside the baseline's usual speed.
    base_drifts: Floats
    new_drifts: Floats
    # Whether the drift is more than the baseline's runs differ by.
    is_everything_real: bool
    # Of one op's time around the drift, in logarithms.
    scatter: float

    @property
    def drift(self) -> float:
        return float(np.median(self.new_drifts))


def judge_speeds(
    units: list[Unit],
    base: Floats,
    new: Floats,
    by_step: Floats,
    whole: float,
    side: str,
    thresholds: Thresholds,
    has_drift: bool,
) -> Speeds:
    """`base` and `new` have one row per run and `by_step` one per step of the last, with one column per unit."""
    reference = np.median(base, axis=0)
    gauge = DriftGauge(units, reference) if has_drift else None
    base_drifts, drift = _drifts(base, gauge), _drifts(new, gauge)[-1]
    scatter = gauge.scatter(new[-1]) if gauge else 0
    groups = Groups(units, np.vstack((base, new)), reference, least_amount(whole, thresholds))
    scale, usual = groups.scale(side, thresholds, scatter), groups.without_drift(base, gauge)
    errors = _standard_error(groups.sums(by_step), by_step.sum(axis=1)) / drift if len(by_step) > 1 else 0
    # What slows a CPU hits some kinds of op harder than others, so where a verdict can rest on it, ops get more room.
    is_at_stake = side == "host" and len(base) >= RUNS_TO_CONFIRM
    more_variance = groups.is_op * np.log(np.append(base_drifts, [drift] * is_at_stake)).var()
    stall = _longest_stall(usual[:, ~groups.is_op]) if side == "host" else 0
    moved, rest, is_free = [], new.copy(), np.ones(len(units), np.bool_)
    while groups.all:
        shift = scale.compare(usual, groups.without_drift(rest, gauge), errors, more_variance)
        shift = shift._replace(limit=shift.limit.clip(stall * (shift.after > CLEARLY_LONGER * shift.before)))
        is_real = shift.is_real & (groups.sums(is_free[None].astype(np.float64))[0] > 0)
        if not is_real.any():
            break
        # By least squares, this is how much of all the change one common factor on a group explains.
        best = int(np.argmax(is_real * shift.net**2 / (shift.before + groups.floor)))
        group = groups.all[best]
        own = [unit for unit in group.units if is_free[unit]]
        moved.append(Moved(group._replace(units=own), float(shift.limit[best])))
        is_free[own] = False
        # The search goes on as if this group had only drifted.
        rest[:, own] = np.outer(groups.drifts(rest, gauge)[:, best], reference[own])
    new_drifts = _drifts(rest, gauge)
    everything = Scale(
        thresholds.min_share + _TINY,
        thresholds.min_effect,
        WHOLE_SPREAD[side],
        FALSE_ALARM_RATES["everything"],
    )
    is_everything_real = bool(everything.compare(base_drifts[:, None], new_drifts[:, None]).is_real[0])
    middle = np.median(base_drifts)
    return Speeds(moved, base_drifts / middle, new_drifts / middle, is_everything_real, scatter)


def least_amount(whole: float, thresholds: Thresholds) -> float:
    """The least change in an amount that matters. It is never zero, which has no logarithm."""
    return (thresholds.min_share + _TINY) * whole


def _drifts(amounts: Floats, gauge: DriftGauge | None) -> Floats:
    return np.array([gauge.of_layers(run) if gauge else 1.0 for run in amounts])


def _longest_stall(amounts: Floats) -> float:
    """A busy CPU can stop a run at the same place in every step. The baseline shows for how long."""
    usual = np.median(amounts, axis=0)
    return float(((amounts - usual) * (amounts > CLEARLY_LONGER * usual)).max(initial=0))


def _standard_error(by_step: Floats, totals: Floats) -> Floats:
    """Of each column's mean, leaving out what slows the rest of a step too."""
    others = totals[:, None] - by_step
    pace = np.where(others > 0, others / others.mean(axis=0).clip(1), 1)
    spread = np.minimum((by_step / pace).std(axis=0, ddof=1), by_step.std(axis=0, ddof=1))
    error: Floats = spread / np.sqrt(len(by_step))
    return error
