"""The baseline and the candidate: each the work of its latest run, with the time that it takes in all its runs."""

from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from profdb.compare.load.calls import WORK, Call, Kind
from profdb.compare.load.outliers import NO_AMOUNT
from profdb.compare.load.samples import Sample
from profdb.compare.thresholds import OUTLIER_DEVIATIONS, SAME_WORK, SIMILAR_WORK
from profdb.compare.work.free_sizes import batch_sizes, cost_tolerance, with_free_sizes
from profdb.model.aliases import Floats, Ints, Mask
from profdb.model.codes import Codes
from profdb.model.kernel_families import ATTENTION


class Part(NamedTuple):
    call: Call
    # In a step.
    calls: float
    # How far the number of calls, and the logarithm of their cost, can differ by chance.
    slack: float
    cost: float
    cost_slack: float


@dataclass
class Side:
    # Oldest first, without those that did other work than the latest.
    samples: list[Sample]
    parts: list[Part]
    # One row per sample and one column per part, without stalls and at the baseline's size of batch.
    usual: Floats
    # By part, as measured.
    mean: Floats
    # The step's time, or the sum of all amounts: the median of the runs with the latest's work.
    whole: float

    @property
    def runs(self) -> list[str]:
        return [sample.run.name for sample in self.samples]

    @property
    def is_compiled(self) -> bool:
        return any(part.call.is_generated and part.call.kind in WORK for part in self.parts)

    @property
    def has_shapes(self) -> bool:
        return any(part.call.shapes for part in self.parts)


def sides_of(stated: list[Call], base: list[Sample], new: list[Sample], is_served: bool) -> tuple[Side, Side]:
    """`stated` has the call of each code."""
    calls = with_free_sizes(_in_shared_detail(stated, base, new, is_served), base)
    sizes = batch_sizes(calls, base, new)
    tolerance = cost_tolerance(len(base), sizes)
    return _side(calls, base, sizes[: len(base)], tolerance), _side(calls, new, sizes[len(base) :], tolerance)


def _in_shared_detail(
    stated: list[Call], base: list[Sample], new: list[Sample], is_served: bool
) -> dict[int, Call]:
    """What only one side has recorded says nothing about a change."""
    latest = [[stated[code] for code in side[-1].call.tolist()] for side in (base, new)]
    blank: dict[str, Any] = {}
    for fields in (("shapes", "dtypes"), ("grid",)):
        has = [any(getattr(call, fields[0]) for call in calls) for calls in latest]
        if has[0] != has[1]:
            blank |= dict.fromkeys(fields, "")
    calls = {}
    for code in np.unique(np.concatenate([sample.call for sample in (*base, *new)])).tolist():
        call = stated[code]._replace(**blank) if blank else stated[code]
        # A server's attention reads all that its requests have said so far, which the step's size does not show.
        calls[code] = call._replace(kind=Kind.ERRATIC) if is_served and call.category == ATTENTION else call
    return calls


def _side(calls: dict[int, Call], samples: list[Sample], sizes: Floats, tolerance: float) -> Side:
    differences = _differences(calls, samples)
    whole = float(np.median([sample.whole for sample in compress(samples, differences <= SAME_WORK)]))
    samples, sizes = list(compress(samples, differences <= SIMILAR_WORK)), sizes[differences <= SIMILAR_WORK]
    own: Codes[Call] = Codes()
    latest = samples[-1]
    part_of = np.array([own(calls[code]) for code in latest.call.tolist()], np.int64)
    count, slack, usual, mean = (
        np.bincount(part_of, each).astype(np.float64)
        for each in (latest.calls, latest.slack, latest.usual, latest.mean)
    )
    counts, costs, usuals, means = _in_each_run(calls, own.items, samples)
    computes = np.array([call.kind == Kind.COMPUTE for call in own.items])
    size = np.where([call.is_ragged for call in own.items], sizes[:, None], 1)
    usuals, means, costs = (
        _scaled(usual, usuals, computes) / size,
        _scaled(mean, means, computes),
        costs / size,
    )
    cost = np.nanmedian(costs, axis=0)
    cost_slack = np.nanmax(np.abs(np.log((costs + 1) / (cost + 1))), axis=0)
    # A count that takes more than two values depends on the data.
    depends_on_data = (np.diff(np.sort(counts, axis=0), axis=0) > 0).sum(axis=0) > 1
    slack += depends_on_data * (np.nanmax(counts, axis=0) - np.nanmin(counts, axis=0))
    columns = (
        each.tolist()
        for each in (count, slack, cost * count, np.maximum(OUTLIER_DEVIATIONS * cost_slack, tolerance))
    )
    return Side(samples, list(map(Part, own.items, *columns)), usuals, means.mean(axis=0), whole)


def _differences(calls: dict[int, Call], samples: list[Sample]) -> Floats:
    """For each run: the part of the work that only it or only the latest does, in whichever layer."""
    forms: Codes[tuple[bool, str, str, str]] = Codes()
    form_of = np.zeros(max(calls) + 1, np.int64)
    # Libraries may pick another kernel for the same call in every run.
    form_of[list(calls)] = [
        forms((call.kind in WORK, call.op, call.shapes, call.dtypes)) for call in calls.values()
    ]
    weights = np.array([is_work for is_work, *_ in forms.items])
    counts, slacks, amounts = (
        np.array(
            [np.bincount(form_of[sample.call], getattr(sample, name), len(weights)) for sample in samples]
        )
        for name in ("calls", "slack", "usual")
    )
    shares = amounts * weights / (amounts @ weights).clip(NO_AMOUNT)[:, None]
    unequal = (np.abs(counts - counts[-1]) - slacks - slacks[-1]).clip(0) / np.maximum(
        counts, counts[-1]
    ).clip(NO_AMOUNT)
    return np.asarray((unequal * np.maximum(shares, shares[-1])).sum(axis=1), np.float64)


def _in_each_run(calls: dict[int, Call], own: list[Call], samples: list[Sample]) -> Floats:
    """For each of the latest run's calls: how often each run makes it, and one call's cost, usual and mean amount.

    A run that lacks it in that layer may have it in another. Else the values are NaN.
    """
    found = np.full((4, len(samples), len(own)), np.nan)
    for with_layer in (True, False):
        keys: Codes[object] = Codes()
        key_of = np.zeros(max(calls) + 1, np.int64)
        key_of[list(calls)] = [keys((with_layer and call.layer, call.form)) for call in calls.values()]
        wanted = np.array([keys((with_layer and call.layer, call.form)) for call in own], np.int64)
        by_run = np.array(
            [_per_call(sample, key_of, len(keys.items))[:, wanted] for sample in samples]
        ).transpose(1, 0, 2)
        if not with_layer:
            # All layers' calls together tell the pace, and not the count.
            by_run = by_run / np.where(by_run[:, -1:] > 0, by_run[:, -1:], 1) * found[:, -1:]
            by_run[0] = np.nan
        found = np.where(np.isnan(found), by_run, found)
        if not np.isnan(found).any():
            break
    return found


def _per_call(sample: Sample, key_of: Ints, keys: int) -> Floats:
    key = key_of[sample.call]
    count, *sums = (
        np.bincount(key, each, keys) for each in (sample.calls, sample.cost, sample.usual, sample.mean)
    )
    values = np.array([count, *(each / np.where(count > 0, count, 1) for each in sums)])
    return np.where(np.bincount(key, minlength=keys) > 0, values, np.nan)


def _scaled(latest: Floats, per_call: Floats, computes: Mask) -> Floats:
    """What the latest run's calls would take in each run. One that a run lacks goes at that run's general pace."""
    pace = np.where(per_call[-1] != 0, per_call / np.where(per_call[-1] != 0, per_call[-1], 1), 1)
    weights = latest * computes * ~np.isnan(pace)
    general = (np.nan_to_num(pace) * weights).sum(axis=1) / np.where(
        weights.any(axis=1), weights.sum(axis=1), 1
    )
    return np.asarray(latest * np.where(np.isnan(pace), general[:, None], pace), np.float64)
