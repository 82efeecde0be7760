"""Estimates that outlier steps do not move."""

import numpy as np

from profdb.model.aliases import Floats, Ints

# The standard deviation of a normal distribution, over its median absolute deviation.
MAD_TO_SD = 1.4826
# Among fewer steps, none can be called an outlier.
LEAST_STEPS = 5


def steady(amounts: Floats) -> Floats:
    """Each row's steps with rare outliers pulled in, and with a periodic cost spread over all of them."""
    if amounts.shape[1] < LEAST_STEPS:
        return amounts
    middle = np.median(amounts, axis=1, keepdims=True)
    excess = amounts - middle
    reach = np.maximum(3 * MAD_TO_SD * np.median(np.abs(excess), axis=1, keepdims=True), 0.1 * middle)
    is_rare = ((np.abs(excess) > reach).mean(axis=1, keepdims=True) <= 0.2) & (middle > 0)
    result = np.where(is_rare, amounts.clip(middle - reach, middle + reach), amounts)
    stalls = (excess * (excess > 2 * reach)).sum(axis=0)
    for row in np.flatnonzero((excess > 2 * reach).sum(axis=1) > 1).tolist():
        if (steps := _periodic(excess[row], reach[row, 0], stalls)) is not None:
            result[row, steps] = middle[row]
            result[row] += np.median(excess[row, steps]) * len(steps) / amounts.shape[1]
    return result


def _periodic(excess: Floats, reach: float, stalls: Floats) -> Ints | None:
    """Evenly spaced steps, over two whole periods or more, that all cost about as much more."""
    spikes = np.flatnonzero(excess > 2 * reach)
    for period in np.unique(np.diff(spikes)).tolist():
        steps = np.arange(np.bincount(spikes % period).argmax(), len(excess), period)
        costs = excess[steps]
        # Two stalls are common on a busy machine. They must be equal, and the other steps calm.
        is_calm = np.delete(stalls, steps).max(initial=0) < 0.3 * stalls[steps].min()
        is_alike = len(steps) > 2 or (is_calm and stalls[steps].max() < 1.1 * stalls[steps].min())
        if 1 < period <= len(excess) / 2 and is_alike and (costs > 2 * reach).mean() >= 0.9:
            return steps
    return None


def standard_error(amounts: Floats, whole: Floats) -> Floats:
    """Of each row's mean, leaving out what slows a whole step. Zero where there is one step."""
    steps = amounts.shape[1]
    if steps < 2:
        return np.zeros(len(amounts))
    pace = np.where(whole > 0, whole / whole.mean(), 1)
    spread = np.minimum((amounts / pace).std(axis=1, ddof=1), amounts.std(axis=1, ddof=1))
    error: Floats = spread / np.sqrt(steps)
    return error
