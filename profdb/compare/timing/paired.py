"""The change in step time, from turns in which two sides took the same steps at nearly the same moment."""

from collections.abc import Sequence
from math import exp, sqrt
from typing import NamedTuple

import numpy as np

from profdb.compare.load.outliers import MAD_TO_SD
from profdb.compare.thresholds import (
    CLEARLY_LONGER,
    LOPSIDED_DEVIATIONS,
    PROCESS_SPREAD,
    STALL_DEVIATIONS,
    TIMING_ERROR_RATE,
    TURNS_TO_JUDGE,
    WHOLE_SPREAD,
)
from profdb.compare.timing.noise import Noise, Spread
from profdb.model.aliases import Floats, Mask

CONFIDENCE = 1 - 2 * TIMING_ERROR_RATE


class Timing(NamedTuple):
    # The mean step of each side.
    base_ps: float
    new_ps: float
    # As parts of the baseline's time for a sample: the change, and the ends of its confidence interval.
    change: float
    low: float
    high: float
    # Of each side.
    steps: int
    rounds: int
    # The turns that are left out, since the machine stalled in them.
    stalls: int
    is_net: bool

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2


class Turns(NamedTuple):
    """Of one round, in which each side was started once."""

    # A row for each side, and a column for each turn.
    times_ps: Floats
    steps: int
    # Whether the time that other programs took is left out.
    is_net: bool


def turns_of(
    step_times_ps: Sequence[Sequence[int]], turn_steps: int, net_ps: Sequence[Sequence[int]] | None = None
) -> Turns:
    """Only the whole turns that both sides took count, since steps can differ by their number."""
    if net_ps:
        turns = min(map(len, net_ps))
        return Turns(np.array([side[:turns] for side in net_ps], np.float64), turns * turn_steps, True)
    steps = min(map(len, step_times_ps)) // turn_steps * turn_steps
    by_step = np.array([side[:steps] for side in step_times_ps], np.float64)
    return Turns(np.add.reduceat(by_step, np.arange(0, steps, turn_steps), axis=1), steps, False)


def timing_of(all_turns: Sequence[Turns], side: str, samples: float) -> Timing:
    """The ratio of the sums, so that a cost in every tenth step counts in full.

    `samples` is the factor by which the samples in a step changed.
    """
    everything = np.concatenate([each.times_ps for each in all_turns], axis=1)
    is_stall = _stalls_of_the_machine(*everything)
    kept = np.split(~is_stall, np.cumsum([each.times_ps.shape[1] for each in all_turns])[:-1])
    by_round = [each.times_ps[:, own] for each, own in zip(all_turns, kept, strict=True) if own.any()]
    steps = round(sum(each.steps * own.mean() for each, own in zip(all_turns, kept, strict=True)))
    base_ps, new_ps = (everything[:, ~is_stall].sum(axis=1) / steps).tolist()
    ratio, reach = new_ps / base_ps / samples, _reach(by_round, side)
    # Should the stalls be the code's after all, the interval still holds the mean of all steps.
    with_stalls = float(everything[1].sum() / everything[0].sum()) / samples
    low, high = min(ratio * exp(-reach), with_stalls), max(ratio * exp(reach), with_stalls)
    is_net = all(each.is_net for each in all_turns)
    return Timing(
        base_ps, new_ps, ratio - 1, low - 1, high - 1, steps, len(all_turns), int(is_stall.sum()), is_net
    )


def _reach(by_round: list[Floats], side: str) -> float:
    """How far the logarithm of the ratio can be off."""
    base, new = np.concatenate(by_round, axis=1)
    turns, rounds = len(base), len(by_round)
    # Each turn's part in the error.
    errors = [own[1] / new.sum() - own[0] / base.sum() for own in by_round]
    squares = np.square(np.concatenate(errors) * turns).sum(keepdims=True)
    noise = Noise(Spread(squares, turns - 1), sqrt(2) * WHOLE_SPREAD[side], np.zeros(1))
    variance = float(noise.variance[0]) / turns + PROCESS_SPREAD[side] ** 2 / rounds
    if rounds > 1:
        between_rounds = sum(float(own.sum()) ** 2 for own in errors) * rounds / (rounds - 1)
        variance = max(variance, between_rounds)
    return float(noise.critical(TIMING_ERROR_RATE)[0]) * sqrt(variance)


def _stalls_of_the_machine(base: Floats, new: Floats) -> Mask:
    """The turns in which one side stalled, if both sides stall about as often and as long. Else the code stalls."""
    excess = new - base * np.median(new / base)
    is_far = np.abs(excess) > STALL_DEVIATIONS * MAD_TO_SD * np.median(np.abs(excess))
    of_base, of_new = -excess[is_far & (excess < 0)], excess[is_far & (excess > 0)]
    is_lopsided = abs(len(of_new) - len(of_base)) > LOPSIDED_DEVIATIONS * sqrt(is_far.sum())
    if len(base) < TURNS_TO_JUDGE or not (len(of_base) and len(of_new)) or is_lopsided:
        return np.zeros(len(base), bool)
    return np.asarray(is_far & (np.abs(excess) <= CLEARLY_LONGER * min(of_base.max(), of_new.max())))
