"""Estimates that outlier steps do not move."""

import numpy as np

from profdb.model.tables import Floats

# The standard deviation of a normal distribution, over its median absolute deviation.
MAD_TO_SD = 1.4826


def steady(amounts: Floats) -> Floats:
    """Each row's steps with rare outliers pulled in. What recurs in over a fifth of the steps stays."""
    if amounts.shape[1] < 5:
        return amounts
    middle = np.median(amounts, axis=1, keepdims=True)
    deviation = np.abs(amounts - middle)
    reach = np.maximum(3 * MAD_TO_SD * np.median(deviation, axis=1, keepdims=True), 0.1 * middle)
    is_rare = ((deviation > reach).mean(axis=1, keepdims=True) <= 0.2) & (middle > 0)
    return np.where(is_rare, amounts.clip(middle - reach, middle + reach), amounts)


def standard_error(amounts: Floats, whole: Floats) -> Floats:
    """Of each row's mean, leaving out what slows a whole step. Zero where there is one step."""
    steps = amounts.shape[1]
    if steps < 2:
        return np.zeros(len(amounts))
    pace = np.where(whole > 0, whole / whole.mean(), 1)
    spread = np.minimum((amounts / pace).std(axis=1, ddof=1), amounts.std(axis=1, ddof=1))
    error: Floats = spread / np.sqrt(steps)
    return error


def critical(alpha: Floats | float, degrees: Floats | float) -> Floats:
    """The value that Student's t exceeds with probability `alpha`."""
    from scipy.special import stdtrit

    return np.asarray(-stdtrit(degrees, alpha), np.float64)
