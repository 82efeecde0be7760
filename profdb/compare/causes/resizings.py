"""Which sizes of the input changed, as the shapes of the changed work show them."""

from collections import Counter
from math import ceil, isclose
from typing import NamedTuple

from profdb.compare.causes.names import BATCH, IMAGE, SEQUENCE
from profdb.compare.load.calls import Call
from profdb.compare.load.products import weights_of
from profdb.compare.thresholds import MOST, NOTABLE, ROUNDED_SIZE
from profdb.compare.work.changed import ChangedWork
from profdb.compare.work.edits import Edit
from profdb.model.kernel_families import ATTENTION, CONVOLUTION
from profdb.model.tensors import parse_shapes

Pair = tuple[int, int]
# Batch, heads, sequence and features; or batch, channels, height and width.
_FOUR_AXES = 4


class Resizing(NamedTuple):
    name: str
    before: int
    after: int

    @property
    def factor(self) -> float:
        return self.after / self.before

    def explains(self, old: int, new: int) -> bool:
        """Whether a size changed as a multiple of this one, of its square, or by as much."""
        is_multiple = any(
            isclose(new, old * self.factor**power, rel_tol=ROUNDED_SIZE, abs_tol=1) for power in (1, 2)
        )
        return is_multiple or new - old == self.after - self.before


def resizings(work: ChangedWork) -> list[Resizing]:
    """The batch comes first. An input has changed if most forward products take more of it, and the same weights."""
    batch = _stated_batch(work)
    found = [Resizing(BATCH, *batch)] if batch else []
    if resized_ps(work) <= MOST * work.time_of(weights_of)[0]:
        # Products see the batch times a free length, which is free too.
        return found if work.time_of(lambda call: weights_of(call) and call.is_ragged)[0] else []
    products = [edit for edit in work.all_edits if _takes_other_input(edit)]
    images = [pair for edit in products for pair in _image_sides(edit)]
    if len(images) > MOST * len(products):
        # Every later layer sees the image smaller.
        return [*found, Resizing(IMAGE, *max(images))]
    by_factor = Counter[float]()
    for edit in products:
        by_factor.update(
            {round(after / before, 2): ceil(edit.forms[0].calls) for before, after in pairs_of(edit)}
        )
    factor = by_factor.most_common(1)[0][0] / (found[0].factor if found else 1)
    # Products see the size multiplied by others. It stands alone in the smallest pair that many ops share.
    pairs = Counter(
        pair
        for edit in work.all_edits
        for pair in pairs_of(edit)
        if isclose(pair[1] / pair[0], factor, rel_tol=ROUNDED_SIZE)
    )
    if not pairs or (found and isclose(factor, 1, rel_tol=ROUNDED_SIZE)):
        return found
    pair = min(pair for pair, seen in pairs.items() if seen >= NOTABLE * max(pairs.values()))
    is_batch = not any(work.time_of(_batch_of)) and _comes_first(work.all_edits, pair)
    return [*found, Resizing(BATCH if is_batch else SEQUENCE, *pair)]


def resized_ps(work: ChangedWork) -> float:
    """The baseline's time in the products that take other input. With fewer passes, some of it has no match."""
    resized = {
        (edit.call.unit, edit.forms[0].call.shapes) for edit in work.all_edits if _takes_other_input(edit)
    }
    return work.time_of(lambda call: (call.unit, call.shapes) in resized)[0]


def pairs_of(edit: Edit) -> list[Pair]:
    return [(before, after) for *_, before, after in edit.size_changes()]


def _batch_of(call: Call) -> int | None:
    """Some models put the sequence first. These ops always take the batch first."""
    shapes = parse_shapes(call.shapes)
    if not (shapes and call.is_forward):
        return None
    if call.op == "aten::embedding":
        return shapes[-1][0] if len(shapes[-1]) > 1 else None
    takes_batch = (call.category == CONVOLUTION and weights_of(call)) or (
        call.category == ATTENTION and len(shapes[0]) == _FOUR_AXES
    )
    return shapes[0][0] if takes_batch else None


def _stated_batch(work: ChangedWork) -> Pair | None:
    changes: Counter[Pair] = Counter()
    for edit in work.all_edits:
        before, after = (form and _batch_of(form.call) for form in (edit.old, edit.new))
        if before and after and before != after:
            changes[before, after] += 1
    forms = min(sum(bool(_batch_of(form.call)) for form in own) for own in work.forms)
    # Windows and heads can multiply the batch.
    return min(changes) if changes.total() >= MOST * forms > 0 else None


def _image_sides(edit: Edit) -> list[Pair]:
    sides = [(before, after) for tensor, axis, before, after in edit.size_changes() if axis and not tensor]
    return sides[:1] if edit.call.category == CONVOLUTION and len(sides) > 1 else []


def _comes_first(edits: list[Edit], pair: Pair) -> bool:
    axes = []
    for edit in edits:
        shapes = parse_shapes(edit.call.shapes)
        own = [
            (tensor, axis)
            for tensor, axis, *sizes in edit.size_changes()
            if tuple(sizes) == pair and len(shapes[tensor]) > 1
        ]
        # The scores of attention have the sequence's length twice.
        if any((tensor, axis - 1) in own and axis > 1 for tensor, axis in own):
            return False
        axes += [axis for _, axis in own]
    return axes.count(0) >= MOST * len(axes)


def _takes_other_input(edit: Edit) -> bool:
    if not (edit.old and edit.new and pairs_of(edit)):
        return False
    return bool(weights_of(edit.old.call)) and weights_of(edit.old.call) == weights_of(edit.new.call)
