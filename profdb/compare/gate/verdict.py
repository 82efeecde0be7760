"""The sum of the causes: slower, faster or the same."""

from typing import NamedTuple

from profdb.compare.causes.cause import Cause
from profdb.compare.causes.changed_work import are_level
from profdb.compare.thresholds import Thresholds

SLOWER, FASTER, SAME, UNKNOWN = "slower", "faster", "same", "unknown"


class Verdict(NamedTuple):
    word: str
    # What the confirmed causes add to a step.
    net: float
    # The same as a part of the baseline's step, or of its time for a sample where the batch changed.
    change: float
    # The factor by which the samples in a step changed.
    samples: float = 1


def verdict_of(causes: list[Cause], whole: float, side: str, thresholds: Thresholds) -> Verdict:
    counted = [cause for cause in causes if cause.is_confirmed and cause.is_named]
    in_all = _judged(counted, whole, side, thresholds)
    surely = _judged(
        [cause for cause in counted if cause.net > 0 or not cause.may_be_machine], whole, side, thresholds
    )
    return surely if surely.word == SLOWER != in_all.word else in_all


def _judged(causes: list[Cause], whole: float, side: str, thresholds: Thresholds) -> Verdict:
    net = sum(cause.net for cause in causes)
    samples = next((cause.samples for cause in causes if cause.samples != 1), 1)
    change = (whole + net) / samples / whole - 1
    if samples == 1:
        losses = sum(cause.net for cause in causes if cause.net > 0)
        is_level = are_level(losses, losses - net, side)
    else:
        is_level = are_level((whole + net) / samples, whole, side)
    word = SAME if is_level or abs(change) <= thresholds.min_share else SLOWER if change > 0 else FASTER
    return Verdict(word, net, change, samples)
