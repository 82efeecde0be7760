"""One size of the input that changes everywhere: the batch, the sequence's length, or the image's."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from math import isclose, prod

from profdb.compare.kinds import BATCH, IMAGE, SEQUENCE
from profdb.compare.work.calls import time_of
from profdb.compare.work.diff import WorkDiff
from profdb.compare.work.edits import Edit, Kind
from profdb.model.tensors import parse_shapes
from profdb.model.units import change_text, time_text


@dataclass
class InputSizeChange:
    name: str
    before: int
    after: int
    # What a step's cost is shared among, and how many of them it had before.
    item: str
    items: int
    is_one_of_several: bool
    edits: list[Edit]
    other_edits: list[Edit]
    # What grew with it in calls whose free sizes hide that.
    hidden_ps: float = 0

    def explained(self, base_step_ps: float, new_step_ps: float) -> str:
        said = f"{self.name} {self.before} → {self.after}" + ", and other sizes too" * self.is_one_of_several
        if not base_step_ps > 0 < new_step_ps:
            return said
        factor = (self.after / self.before) ** (2 if self.item == "pixel" else 1)
        old, new = base_step_ps / self.items, new_step_ps / (self.items * factor)
        return (
            f"{said}; a {self.item} takes {time_text(old)} → {time_text(new)} ({change_text(new / old - 1)})"
        )


def input_size_change(found: WorkDiff) -> InputSizeChange | None:
    """Most forward products take more rows of input, and the same weights."""
    products = [edit for edit in found.edits if _takes_other_input(edit)]
    all_ps = sum(
        calls.time_ps
        for forms in found.reference.values()
        for form, calls in forms.items()
        # Attention multiplies batches of matrices, and neither side is a weight.
        if calls.product and calls.is_forward and [*map(len, parse_shapes(form.shapes))][-2:] != [3, 3]
    )
    if not products or sum(edit.base_ps for edit in products) < 0.5 * all_ps:
        return _batch_beside_free_sizes(found)
    by_factor = Counter[float]()
    for edit in products:
        by_factor.update(
            {round(after / before, 2): round(edit.base_ps) for *_, before, after in edit.size_changes()}
        )
    if is_one_of_several := by_factor.most_common(1)[0][1] < 0.5 * all_ps:
        # With a ragged length beside it, the batch's factor shows only where the two stand apart.
        by_factor = Counter(round(b / a, 2) for edit in found.edits for *_, a, b in edit.size_changes())
    factor = by_factor.most_common(1)[0][0]

    def is_factor(before: int, after: int) -> bool:
        return isclose(after / before, factor, abs_tol=0.006)

    # Products see the size multiplied by others. It stands alone in the smallest pair that many ops share.
    pairs = Counter((a, b) for edit in found.edits for *_, a, b in edit.size_changes() if is_factor(a, b))
    largest = max(products, key=lambda edit: edit.base_ps)
    axes = {pair: Counter[int]() for pair, seen in pairs.items() if seen >= 0.1 * max(pairs.values())}
    for edit in found.edits:
        for tensor, axis, *pair in edit.size_changes():
            if (
                edit.old
                and (key := (pair[0], pair[1])) in axes
                and len(parse_shapes(edit.old.form.shapes)[tensor]) > 1
            ):
                axes[key][axis] += 1
    changed = list(largest.size_changes())
    shape = _input_shape(largest)
    is_image = len(shape) == 4 and [axis for _, axis, *_ in changed] in ([1, 2], [2, 3])
    before, after = min(axes)
    if is_image:
        # Every later layer sees the image smaller.
        before, after = max(
            pair for edit in products for pair in _pairs(edit) if len(_input_shape(edit)) == 4
        )
        name, item, items = IMAGE, "pixel", (shape[0] or 1) * before**2
    elif axes[before, after][0] >= 0.5 * axes[before, after].total():
        name, item, items = BATCH, "sample", before
    else:
        name, item, items = SEQUENCE, "token", prod(size or 1 for size in shape[:-1])
    resized = {
        edit.unit
        for edit in found.edits
        if any(is_one_of_several or _follows(a, b, before, after) for *_, a, b in edit.size_changes())
    }
    # Libraries and compilers choose other kernels for other sizes.
    own = [edit.unit in resized or edit.kind == Kind.KERNEL for edit in found.edits]
    edits, others = (
        [edit for edit, is_own in zip(found.edits, own, strict=True) if is_own == wanted]
        for wanted in (True, False)
    )
    return InputSizeChange(name, before, after, item, items, is_one_of_several, edits, others)


def _batch_beside_free_sizes(found: WorkDiff) -> InputSizeChange | None:
    """Products see the batch times a free length, which is free too. Only the ops that keep both apart show it."""
    by_pair: dict[tuple[int, int], float] = defaultdict(float)
    for edit in found.edits:
        for tensor, axis, before, after in (
            edit.size_changes() if edit.old and edit.old.form.is_ragged else ()
        ):
            by_pair[before, after] += edit.base_ps * (tensor == axis == 0)
    ragged = [
        (form, calls) for forms in found.reference.values() for form, calls in forms.items() if form.is_ragged
    ]
    before, after = max(by_pair, key=by_pair.__getitem__, default=(0, 0))
    showing_ps = sum(calls.time_ps for form, calls in ragged if form.shapes.startswith(f"[{before},"))
    if not by_pair[before, after] > 0.8 * showing_ps > 0.05 * sum(calls.time_ps for _, calls in ragged):
        return None
    resized = {
        edit.unit for edit in found.edits if any(_follows(*pair, before, after) for pair in _pairs(edit))
    }
    edits, others = ([edit for edit in found.edits if (edit.unit in resized) == own] for own in (True, False))
    hidden_ps = sum(time_of(found.reference[unit]) for unit in found.ragged - resized) * (after / before - 1)
    return InputSizeChange(BATCH, before, after, "sample", before, False, edits, others, hidden_ps)


def _pairs(edit: Edit) -> list[tuple[int, int]]:
    return [(before, after) for *_, before, after in edit.size_changes()]


def _follows(old: int, new: int, before: int, after: int) -> bool:
    """Whether a size changed as a multiple of the input's, of its square, or by as much."""
    # A stride rounds an image's size.
    return (
        new - old == after - before
        or abs(new - old * after / before) < 1
        or any(isclose(new / old, (after / before) ** power, rel_tol=0.03) for power in (1, 2))
    )


def _takes_other_input(edit: Edit) -> bool:
    if edit.kind != Kind.SHAPES or not (edit.old and edit.old.calls.product and edit.old.calls.is_forward):
        return False
    first_matrix = next(
        (at for at, shape in enumerate(parse_shapes(edit.old.form.shapes)) if len(shape) > 1), None
    )
    return {tensor for tensor, *_ in edit.size_changes()} == {first_matrix}


def _input_shape(product: Edit) -> tuple[int | None, ...]:
    return next(
        shape for shape in parse_shapes(product.old.form.shapes if product.old else "") if len(shape) > 1
    )
