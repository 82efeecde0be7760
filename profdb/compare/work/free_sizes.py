"""Sizes that vary from batch to batch are free: calls that differ only in them are the same work."""

from collections import Counter, defaultdict
from collections.abc import Hashable

import numpy as np

from profdb.compare.load.calls import Call
from profdb.compare.load.samples import Sample
from profdb.compare.thresholds import (
    FREE_COST_TOLERANCE,
    MIN_EFFECT,
    MOST,
    RAGGED_RANGE,
    RUNS_TO_CONFIRM,
)
from profdb.model.aliases import Floats
from profdb.model.codes import Codes
from profdb.model.layers import unnumbered
from profdb.model.tensors import parse_shapes, shapes_text

# Fitting every call to every pattern is quadratic.
_MOST_PATTERNS = 200


def with_free_sizes(calls: dict[int, Call], baseline: list[Sample]) -> dict[int, Call]:
    """By code: the call with a star for every size that is free in some run."""
    patterns = _across_runs(calls, baseline)
    for call in calls.values():
        if "*" in call.shapes:
            patterns[_site(call)].add(call.shapes)
    widest_first = {
        site: sorted(own, key=lambda shapes: (-shapes.count("*"), shapes))[:_MOST_PATTERNS]
        for site, own in patterns.items()
    }

    def fitted(call: Call) -> Call:
        fitting = (pattern for pattern in widest_first.get(_site(call), ()) if _fits(call.shapes, pattern))
        return call._replace(shapes=next(fitting, call.shapes))

    return {code: fitted(call) for code, call in calls.items()} if patterns else calls


def batch_sizes(calls: dict[int, Call], base: list[Sample], new: list[Sample]) -> Floats:
    """For each run, how large its ragged batches happened to be beside the baseline's."""
    if not any(call.is_ragged for call in calls.values()):
        return np.ones(len(base) + len(new))
    forms: Codes[Hashable] = Codes()
    # The forms with fixed sizes all get the first code.
    forms(None)
    form_of = np.zeros(max(calls) + 1, np.int64)
    form_of[list(calls)] = [forms(call.form if call.is_ragged else None) for call in calls.values()]
    costs, counts = (
        np.array(
            [
                np.bincount(form_of[each.call], getattr(each, name), len(forms.items))[1:]
                for each in (*base, *new)
            ]
        )
        for name in ("cost", "calls")
    )
    in_all = (costs > 0).all(axis=0)
    if not in_all.any():
        return np.ones(len(costs))
    per_call = costs[:, in_all] / counts[:, in_all]
    sizes: Floats = np.median(per_call / np.median(per_call[: len(base)], axis=0), axis=1)
    shift = np.median(sizes[len(base) :])
    if not sizes[: len(base)].min() / RAGGED_RANGE <= shift <= sizes[: len(base)].max() * RAGGED_RANGE:
        # That is no chance, so it stays as a change of work.
        sizes[len(base) :] /= shift
    return sizes


def cost_tolerance(baseline_runs: int, sizes: Floats) -> float:
    """In logarithms. The cost of attention follows the size's square, and that of an update does not follow it."""
    by_chance = MIN_EFFECT if baseline_runs >= RUNS_TO_CONFIRM else FREE_COST_TOLERANCE
    return float(np.log1p(by_chance) + 2 * abs(np.log(sizes[-1])))


def _site(call: Call) -> Hashable:
    return unnumbered(call.layer), call.op, call.phase, call.dtypes


def _across_runs(calls: dict[int, Call], baseline: list[Sample]) -> dict[Hashable, set[str]]:
    """A capture of one step shows nothing varying, but the next run has other sizes again."""
    patterns: dict[Hashable, set[str]] = defaultdict(set)
    works = Counter(frozenset(sample.call.tolist()) for sample in baseline)
    if not _is_ever_new(works):
        return patterns
    variants: dict[Hashable, Counter[frozenset[str]]] = defaultdict(Counter)
    for work, runs in works.items():
        shapes_at = defaultdict(set)
        for code in work:
            shapes_at[_site(calls[code])].add(calls[code].shapes)
        for site, shapes in shapes_at.items():
            variants[site][frozenset(shapes)] += runs
    for site, own in variants.items():
        if _is_ever_new(own):
            sizes = [
                {size for text in variant for shape in parse_shapes(text) for size in shape}
                for variant in own
            ]
            fixed = set.intersection(*sizes)
            starred = (
                shapes_text(
                    [size if size in fixed else None for size in shape] for shape in parse_shapes(text)
                )
                for variant in own
                for text in variant
            )
            patterns[site] = {text for text in starred if "*" in text}
    return patterns


def _is_ever_new(runs_by_variant: Counter[frozenset[int]] | Counter[frozenset[str]]) -> bool:
    """Two variants, or one that most runs share, are changes that the baseline has seen."""
    return len(runs_by_variant) > 2 and max(runs_by_variant.values()) <= MOST * runs_by_variant.total()


def _fits(shapes: str, pattern: str) -> bool:
    own, wanted = parse_shapes(shapes), parse_shapes(pattern)
    return list(map(len, own)) == list(map(len, wanted)) and all(
        free in (None, size)
        for pair in zip(own, wanted, strict=True)
        for size, free in zip(*pair, strict=True)
    )
