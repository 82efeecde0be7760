"""Estimates that a stalled step or a disturbed run does not move."""

import numpy as np

from profdb.compare.thresholds import (
    MIN_EFFECT,
    NEARLY_ALL,
    NOTABLE,
    OUTLIER_DEVIATIONS,
    STALL_FACTOR,
    VALUES_TO_TELL_OUTLIERS,
)
from profdb.model.aliases import Floats, Ints

# The standard deviation of a normal distribution, over its median absolute deviation.
MAD_TO_SD = 1.4826
# Stands for zero, which has no logarithm.
NO_AMOUNT = 1e-12
_STEPS_TO_TELL_A_STALL = 3


def steady(amounts: Floats) -> Floats:
    """Each row's steps with rare outliers pulled in, and with a periodic cost spread over all of them."""
    steps = amounts.shape[1]
    if steps < _STEPS_TO_TELL_A_STALL:
        return amounts
    middle = np.median(amounts, axis=1, keepdims=True)
    if steps < VALUES_TO_TELL_OUTLIERS:
        is_longest = np.arange(steps) == amounts.argmax(axis=1, keepdims=True)
        return np.where(is_longest & (amounts > STALL_FACTOR * middle), middle, amounts)
    excess = amounts - middle
    deviation = MAD_TO_SD * np.median(np.abs(excess), axis=1, keepdims=True)
    reach = np.maximum(OUTLIER_DEVIATIONS * deviation, NOTABLE * middle)
    are_rare = ((np.abs(excess) <= reach).mean(axis=1, keepdims=True) >= NEARLY_ALL) & (middle > 0)
    result = np.where(are_rare, amounts.clip(middle - reach, middle + reach), amounts)
    is_spike = excess > 2 * reach
    stalls = (excess * is_spike).sum(axis=0)
    for row in np.flatnonzero(is_spike.sum(axis=1) > 1).tolist():
        if (periodic := _periodic(np.flatnonzero(is_spike[row]), stalls)) is not None:
            result[row, periodic] = middle[row]
            result[row] += np.median(excess[row, periodic]) * len(periodic) / steps
    return result


def _periodic(spikes: Ints, stalls: Floats) -> Ints | None:
    """Evenly spaced steps, over two whole periods or more, that nearly all have a spike."""
    for period in np.unique(np.diff(spikes)).tolist():
        steps = np.arange(np.bincount(spikes % period).argmax(), len(stalls), period)
        # Two stalls are common on a busy machine. They must be equal, and the other steps calm.
        is_calm = np.delete(stalls, steps).max(initial=0) < 2 * NOTABLE * stalls[steps].min()
        is_alike = len(steps) > 2 or (is_calm and stalls[steps].max() < (1 + NOTABLE) * stalls[steps].min())
        if 1 < period <= len(stalls) / 2 and is_alike and np.isin(steps, spikes).mean() > NEARLY_ALL:
            return steps
    return None


def without_outliers(logs: Floats) -> Floats:
    """One row per run. A few runs underrate their spread, so they get more room than steps do."""
    if len(logs) < VALUES_TO_TELL_OUTLIERS:
        return logs
    middle = np.median(logs, axis=0)
    deviation = MAD_TO_SD * np.median(np.abs(logs - middle), axis=0)
    reach = np.maximum((OUTLIER_DEVIATIONS + 2) * deviation, MIN_EFFECT)
    return logs.clip(middle - reach, middle + reach)


def level_of(by_run: Floats) -> Floats:
    """The usual amount over some runs, one in each row."""
    return np.asarray(np.exp(without_outliers(np.log(by_run.clip(NO_AMOUNT))).mean(axis=0)), np.float64)
