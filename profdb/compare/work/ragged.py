"""Sizes that vary from batch to batch are free: forms that differ only in them are the same work."""

from collections import Counter

import numpy as np

from profdb.compare.work.calls import Form, Forms, add
from profdb.model.aliases import Floats
from profdb.model.tensors import Shapes, parse_shapes, shapes_text

# Fitting every form to every pattern is quadratic.
_MOST_PATTERNS = 200


def with_free_sizes(baseline: list[Forms], candidate: Forms) -> list[Forms]:
    """One op's forms in each run, the candidate last, with a star for every size that is free."""
    runs = [*baseline, candidate]
    patterns = {form for forms in runs for form in forms if form.is_ragged} | _across_runs(baseline)
    if not patterns:
        return runs
    widest_first = sorted(patterns, key=lambda form: (-form.shapes.count("*"), form))[:_MOST_PATTERNS]
    fitted = {
        form: next((pattern for pattern in widest_first if _fits(form, pattern)), form)
        for form in {form for forms in runs for form in forms}
    }
    generalised: list[Forms] = [{} for _ in runs]
    for forms, own in zip(runs, generalised, strict=True):
        for form, calls in forms.items():
            add(own, fitted[form], calls)
    return generalised


def batch_sizes(costs: Floats) -> Floats:
    """From the ragged ops' costs, one row for each and one column per run: how large each run's batches were."""
    return np.asarray(np.median(costs / costs.mean(axis=1, keepdims=True), axis=0), np.float64)


def outgrows(costs: Floats, sizes: Floats) -> float:
    """The factor by which the last run's cost differs at equal size, or 1 if chance can explain that."""
    *usual, own = np.log(costs / sizes) - np.median(np.log(costs / sizes)[:-1])
    # The cost of attention follows the size's square, and that of an update does not follow it.
    by_size = 1.5 * abs(np.log(sizes[-1] / np.median(sizes[:-1])))
    by_chance = max(3 * max(map(abs, usual)), 0.05 if len(usual) >= 5 else 0.25)
    return float(np.exp(own)) if abs(own) > by_size + by_chance else 1


def _across_runs(baseline: list[Forms]) -> set[Form]:
    """A capture of one step shows nothing varying, but the next run has other sizes again."""
    variants = Counter(frozenset(form.shapes for form in forms) for forms in baseline if forms)
    commonest = max(variants.values(), default=0)
    # Two variants that both recur are a change that the baseline has seen.
    if len(variants) < 2 or (commonest > 1 and (len(variants) == 2 or 2 * commonest > variants.total())):
        return set()
    fixed = set.intersection(
        *(
            {size for text in variant for shape in parse_shapes(text) for size in shape}
            for variant in variants
        )
    )
    patterns = {
        Form(shapes_text(_only(fixed, parse_shapes(form.shapes))), form.dtypes)
        for forms in baseline
        for form in forms
    }
    return {pattern for pattern in patterns if pattern.is_ragged}


def _only(sizes: set[int | None], shapes: Shapes) -> Shapes:
    return tuple(tuple(size if size in sizes else None for size in shape) for shape in shapes)


def _fits(form: Form, pattern: Form) -> bool:
    shapes, wanted = parse_shapes(form.shapes), parse_shapes(pattern.shapes)
    return (
        form.dtypes == pattern.dtypes
        and list(map(len, shapes)) == list(map(len, wanted))
        and all(
            b in (None, a) for pair in zip(shapes, wanted, strict=True) for a, b in zip(*pair, strict=True)
        )
    )
