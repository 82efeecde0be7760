"""Another size of the input: the batch, its accumulation, the sequence's length or the image's."""

from collections import Counter, defaultdict
from math import isclose, prod
from statistics import median

from profdb.compare.causes.cause import SIZE, Cause, cause_of
from profdb.compare.causes.names import ACCUMULATION, BATCH, SIZES
from profdb.compare.causes.resizings import Resizing, pairs_of, resized_ps, resizings
from profdb.compare.load.calls import Call
from profdb.compare.load.products import weights_of
from profdb.compare.thresholds import MOST, NEARLY_ALL, NOTABLE
from profdb.compare.work.changed import ChangedWork
from profdb.compare.work.edits import Change, Edit, Form
from profdb.model.tensors import parse_shapes


def input_size(work: ChangedWork, tagged_samples: tuple[float, float] | None) -> Cause | None:
    """`tagged_samples` are those of a step on each side, where tags state them and they differ."""
    sizes = resizings(work)
    name = sizes[0].name if sizes else None
    said = [f"{size.name} {size.before} → {size.after}" for size in sizes]
    is_training = all(work.launches_of(lambda call: call.phase == "optimizer"))
    # Without updates, more calls could be more blocks. With another batch they are more passes.
    passes = _passes(work) if is_training or name == BATCH else None
    samples = (passes or 1) * (sizes[0].factor if name == BATCH else 1)
    has_free_rows = bool(work.time_of(lambda call: weights_of(call) and call.is_ragged)[0])
    if (
        name == BATCH
        and not has_free_rows
        and resized_ps(work) < NEARLY_ALL * work.time_of(_may_have_weights)[0]
    ):
        # The rest of the model still sees the same samples.
        said[0], samples = f"{said[0]} in part of the model", 1
    if not sizes and (factor := _growth_without_shapes(work)):
        amount = f"{factor:.3g} times as much" if factor > 1 else f"{1 / factor:.3g} times less"
        name, said = SIZES, [f"most ops work on {amount} data"]
        if tagged_samples:
            name, said = BATCH, ["samples in a step {:g} → {:g}".format(*tagged_samples)]
            samples = tagged_samples[1] / tagged_samples[0]
    if passes:
        counts = f"1 → {passes:g}" if passes > 1 else f"{1 / passes:g} → 1"
        said.append(f"{ACCUMULATION if is_training else 'passes'} {counts}")
        said += ["for as many samples in a step"] * isclose(samples, 1)
        name = ACCUMULATION if is_training and (name is None or isclose(samples, 1)) else name
    if name is None:
        return None
    cause = cause_of(SIZE, name, ", ".join(said), _following(work, sizes, bool(passes)))
    if sizes and sizes[0].name == BATCH and has_free_rows:
        _add_free_sizes(cause, work, sizes[0].factor)
    cause.samples = 1 if isclose(samples, 1) else samples
    return cause


def _add_free_sizes(cause: Cause, work: ChangedWork, factor: float) -> None:
    """Calls of free size pair as equal work, though they have grown with the batch."""
    for link in work.links:
        if (call := work.sides[1].parts[link.new].call).is_ragged:
            time_ps = float(work.levels[0][link.old]) * link.old_share
            cause.shares.append((call, time_ps * (factor - 1)))
            cause.base, cause.net = cause.base + time_ps, cause.net + time_ps * (factor - 1)


def _following(work: ChangedWork, sizes: list[Resizing], has_other_passes: bool) -> list[Edit]:
    """The edits that follow from these sizes."""
    resized = {
        edit.call.unit
        for edit in work.all_edits
        for pair in pairs_of(edit)
        if len(sizes) > 1 or any(size.explains(*pair) for size in sizes)
    }

    def follows(edit: Edit) -> bool:
        # Libraries and compilers choose other kernels for other sizes, and not all ops record shapes.
        is_unsized = edit.change in (Change.KERNEL, Change.GRID, Change.COST) or not edit.call.shapes
        return edit.call.unit in resized or (
            edit.call.phase != "optimizer" and (is_unsized or has_other_passes or not sizes)
        )

    return work.take(follows)


def _passes(work: ChangedWork) -> float | None:
    """The factor by which a step runs the model more often for each update, if it does."""
    if not isclose(*work.launches_of(lambda call: call.phase == "optimizer"), rel_tol=NOTABLE):
        return None
    calls: dict[object, list[float]] = defaultdict(lambda: [0, 0])
    for side, forms in enumerate(work.forms):
        for form in forms:
            if form.call.is_product and not form.call.is_replayed:
                calls[form.call.layer, form.call.op, form.call.phase][side] += form.calls
    ratios = Counter(new / old if old else 0 for old, new in calls.values())
    ratio, agreeing = ratios.most_common(1)[0] if ratios else (0, 0)
    return ratio if ratio not in (0, 1) and agreeing >= NEARLY_ALL * len(calls) else None


def _growth_without_shapes(work: ChangedWork) -> float | None:
    """The factor by which most calls grew, as their grids or their flops show."""
    growths, calls = [], 0.0
    for edit in work.all_edits:
        if not (edit.old and edit.new):
            continue
        old, new = edit.old, edit.new
        if (
            old.cost
            and new.cost
            and (edit.change in (Change.GRID, Change.COST) or old.call.is_ragged != new.call.is_ragged)
        ):
            growths.append(new.cost / new.calls / (old.cost / old.calls))
        elif edit.change == Change.GRID and not (old.call.is_ragged or new.call.is_ragged):
            growths.append(_blocks(new) / _blocks(old))
        else:
            continue
        calls += old.calls
    is_general = calls > MOST * sum(form.calls for form in work.forms[0] if form.cost or form.call.grid)
    return median(growths) if is_general else None


def _blocks(form: Form) -> int:
    grid, is_known, _ = form.call.grid.partition("]")
    return prod(size or 1 for size in parse_shapes(f"{grid}]")[0]) if is_known else 1


def _may_have_weights(call: Call) -> bool:
    return bool(weights_of(call)) or (call.is_replayed and not call.shapes and call.is_product)
