"""One size of the input that changes everywhere: the batch, its accumulation, the sequence's length or the image's."""

from collections import Counter, defaultdict
from math import ceil, isclose, prod
from statistics import median
from typing import NamedTuple

from profdb.compare.causes.cause import SIZE, Cause, cause_of
from profdb.compare.causes.names import ACCUMULATION, BATCH, IMAGE, SEQUENCE, SIZES
from profdb.compare.load.products import weights_of
from profdb.compare.thresholds import MOST, NEARLY_ALL, NOTABLE
from profdb.compare.work.changed import ChangedWork
from profdb.compare.work.edits import Change, Edit
from profdb.model.kernel_families import ATTENTION, CONVOLUTION
from profdb.model.tensors import parse_shapes

# Strides and padding round a size that follows from the input's.
_ROUNDING = 0.03


class _Resizing(NamedTuple):
    name: str
    before: int
    after: int


def input_size(work: ChangedWork, tagged_samples: tuple[float, float] | None) -> Cause | None:
    """`tagged_samples` are those of a step on each side, where tags state them and they differ."""
    resizing, passes = _by_shapes(work), _passes(work)
    said, samples = [], passes or 1
    if resizing:
        said.append(f"{resizing.name} {resizing.before} → {resizing.after}")
        samples *= resizing.after / resizing.before if resizing.name == BATCH else 1
    elif factor := _without_shapes(work):
        if tagged_samples:
            said.append(f"samples in a step {tagged_samples[0]:g} → {tagged_samples[1]:g}")
            samples = tagged_samples[1] / tagged_samples[0]
        else:
            said.append(f"most ops work on {factor:.3g} times as much data")
    if passes:
        said.append(f"{ACCUMULATION} 1 → {passes:g}" if passes > 1 else f"{ACCUMULATION} {1 / passes:g} → 1")
    if not said:
        return None
    resized = {
        edit.call.unit
        for edit in work.all_edits
        if resizing and any(_follows(*pair, resizing) for pair in _pairs(edit))
    }

    def belongs(edit: Edit) -> bool:
        # Libraries and compilers choose other kernels for other sizes, and not all ops record shapes.
        is_unsized = edit.change in (Change.KERNEL, Change.GRID, Change.COST) or not edit.call.shapes
        return edit.call.unit in resized or (
            edit.call.phase != "optimizer" and (is_unsized or bool(passes) or not resizing)
        )

    name = resizing.name if resizing else BATCH if tagged_samples else SIZES
    if passes and (isclose(samples, 1) or len(said) == 1):
        name = ACCUMULATION
    cause = cause_of(
        SIZE,
        name,
        ", ".join(said) + ", for as many samples in a step" * (bool(passes) and isclose(samples, 1)),
        work.take(belongs),
    )
    cause.samples = 1 if isclose(samples, 1) else samples
    return cause


def _passes(work: ChangedWork) -> float | None:
    """The factor by which a step runs the model more often for each update, if it does."""
    before, after = work.launches_of(lambda call: call.phase == "optimizer")
    if not before or not isclose(before, after, rel_tol=NOTABLE):
        return None
    calls: dict[object, list[float]] = defaultdict(lambda: [0, 0])
    for side, forms in enumerate(work.forms):
        for form in forms:
            if form.call.is_product:
                calls[form.call.layer, form.call.op, form.call.phase][side] += form.calls
    ratios = Counter(round(new / old, 2) if old else 0 for old, new in calls.values())
    ratio, agreeing = ratios.most_common(1)[0] if ratios else (0, 0)
    if ratio in (0, 1) or agreeing < NEARLY_ALL * len(calls):
        return None
    return next(new / old for old, new in calls.values() if old and round(new / old, 2) == ratio)


def _by_shapes(work: ChangedWork) -> _Resizing | None:
    """Most forward products take more rows of input, and the same weights."""
    products = [edit for edit in work.all_edits if _takes_other_input(edit)]
    if sum(edit.base_ps for edit in products) <= MOST * work.time_of(weights_of)[0]:
        return _batch_beside_free_sizes(work)
    by_factor = Counter[float]()
    for edit in products:
        by_factor.update({_factor(pair): ceil(edit.forms[0].calls) for pair in _pairs(edit)})
    factor = by_factor.most_common(1)[0][0]
    # Products see the size multiplied by others. It stands alone in the smallest pair that many ops share.
    pairs = Counter(pair for edit in work.all_edits for pair in _pairs(edit) if _factor(pair) == factor)
    before, after = min(pair for pair, seen in pairs.items() if seen >= NOTABLE * max(pairs.values()))
    largest = max(products, key=lambda edit: edit.base_ps)
    if largest.call.category == CONVOLUTION and len(_pairs(largest)) > 1:
        # Every later layer sees the image smaller.
        return _Resizing(
            IMAGE,
            *max(pair for edit in products if edit.call.category == CONVOLUTION for pair in _pairs(edit)),
        )
    return _Resizing(BATCH if _is_batch(work.all_edits, (before, after)) else SEQUENCE, before, after)


def _is_batch(edits: list[Edit], pair: tuple[int, int]) -> bool:
    """Some models put the sequence first. These ops always take the batch first, so they decide where there are any."""
    leading: dict[bool, list[bool]] = {True: [], False: []}
    for edit in edits:
        shapes = parse_shapes(edit.call.shapes)
        own = [
            (tensor, axis)
            for tensor, axis, *sizes in edit.size_changes()
            if tuple(sizes) == pair and len(shapes[tensor]) > 1
        ]
        # The scores of attention have the sequence's length twice.
        if any(
            (tensor, len(shapes[tensor]) - 2) in own and axis == len(shapes[tensor]) - 1 > 1
            for tensor, axis in own
        ):
            return False
        leading[edit.call.category in (CONVOLUTION, ATTENTION) or edit.call.op == "aten::embedding"] += [
            axis == 0 for _, axis in own
        ]
    votes = leading[True] or leading[False]
    return sum(votes) >= MOST * len(votes)


def _batch_beside_free_sizes(work: ChangedWork) -> _Resizing | None:
    """Products see the batch times a free length, which is free too. Only the ops that keep both apart show it."""
    by_pair = Counter[tuple[int, int]]()
    for edit in work.all_edits:
        for tensor, axis, before, after in edit.size_changes() if edit.call.is_ragged else ():
            by_pair[before, after] += round(edit.base_ps) * (tensor == axis == 0)
    if not by_pair:
        return None
    (before, after), changed_ps = by_pair.most_common(1)[0]
    showing_ps = work.time_of(lambda call: call.is_ragged and call.shapes.startswith(f"[{before},"))[0]
    return _Resizing(BATCH, before, after) if changed_ps > NEARLY_ALL * showing_ps > 0 else None


def _without_shapes(work: ChangedWork) -> float | None:
    """The factor by which most calls grew, as their grids or their flops show."""
    factors, calls = [], 0.0
    for edit in work.all_edits:
        if (
            edit.old
            and edit.new
            and (
                edit.change in (Change.GRID, Change.COST)
                or edit.old.call.is_ragged != edit.new.call.is_ragged
            )
        ):
            before, after = (
                form.cost or prod(size or 1 for size in _grid(form.call.grid)) for form in edit.forms
            )
            factors.append(after / before)
            calls += edit.old.calls
    return (
        median(factors)
        if calls > MOST * sum(form.calls for form in work.forms[0] if form.cost or form.call.grid)
        else None
    )


def _grid(text: str) -> tuple[int | None, ...]:
    return parse_shapes(text.partition("]")[0] + "]")[0] if "]" in text else ()


def _pairs(edit: Edit) -> list[tuple[int, int]]:
    return [(before, after) for *_, before, after in edit.size_changes()]


def _factor(pair: tuple[int, int]) -> float:
    return round(pair[1] / pair[0], 2)


def _follows(old: int, new: int, resizing: _Resizing) -> bool:
    """Whether a size changed as a multiple of the input's, of its square, or by as much."""
    factor = resizing.after / resizing.before
    is_multiple = any(isclose(new, old * factor**power, rel_tol=_ROUNDING, abs_tol=1) for power in (1, 2))
    return is_multiple or new - old == resizing.after - resizing.before


def _takes_other_input(edit: Edit) -> bool:
    if not (edit.old and edit.new and _pairs(edit)):
        return False
    return bool(weights_of(edit.old.call)) and weights_of(edit.old.call) == weights_of(edit.new.call)
