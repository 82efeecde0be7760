"""Attention that is fused where it was not, or the other way round, or that runs another kernel."""

from collections import Counter

from profdb.compare.causes import names
from profdb.compare.causes.cause import ATTENTION, Cause, cause_of
from profdb.compare.causes.precision import changed_types
from profdb.compare.load.calls import Call
from profdb.compare.thresholds import MOST, NOTABLE
from profdb.compare.work.changed import ChangedWork, calls_in, old_and_new, time_in
from profdb.compare.work.edits import Edit, Form
from profdb.compare.work.wording import kernel_name, op_name, op_names
from profdb.model import kernel_families
from profdb.model.layers import NO_LAYER
from profdb.model.tensors import parse_shapes


def attention(work: ChangedWork) -> Cause | None:
    fused = old_and_new(work.edits, _is_fused)
    for side in (0, 1):
        if time_in(fused[1 - side]) < NOTABLE * time_in(fused[side]):
            return _unfused(work, fused[side], 1 - side)
    if not all(fused) or changed_types(work):
        return None
    before, after = (_main_name(forms) for forms in fused)
    if before == after:
        return None
    # A kernel's helpers, such as those that quantise for it, run once or a few times for each of its calls.
    calls = [round(max(form.calls for form in forms)) for forms in fused]

    def is_helper(edit: Edit) -> bool:
        own = calls[edit.new is not None]
        return (
            not (edit.is_matched or edit.call.is_product)
            and own > 1
            and round(edit.forms[0].calls) % own == 0
        )

    ops = {form.call.op for forms in fused for form in forms}
    edits = work.take(lambda edit: edit.call.op in ops or is_helper(edit))
    return cause_of(ATTENTION, names.ATTENTION, f"another kernel: {before} → {after}", edits)


def _unfused(work: ChangedWork, fused: list[Form], side: int) -> Cause | None:
    """`side` is the one that computes attention from products and a softmax, if it does."""
    forms = [
        old_and_new([edit for edit in work.edits if not edit.is_matched], lambda call: True)[each]
        for each in (side, 1 - side)
    ]
    # Without ops or shapes, such products show only by having no counterpart.
    is_alone = not any(form.call.category == kernel_families.MATMUL for form in forms[1])
    products = [
        form
        for form in forms[0]
        if form.call.category == kernel_families.MATMUL and (is_alone or _is_batched(form.call))
    ]
    if calls_in(products) < MOST * calls_in(fused):
        return None
    layers = {form.call.layer for form in (*products, *fused)} - {NO_LAYER}
    scores = {_matrix(form.call) for form in forms[0] if "softmax" in form.call.op.lower()} - {()}
    taken = {form.call for form in products}

    def belongs(edit: Edit) -> bool:
        call = edit.call
        if _is_fused(call) or call in taken:
            return True
        is_unfused_side = not edit.is_matched and (edit.new is not None) == bool(side)
        if call.is_product or call.is_generated:
            return False
        return call.layer in layers or (is_unfused_side and (_matrix(call) in scores or not call.shapes))

    edits = work.take(belongs)
    own = op_names((form.call, form.time_ps) for form in old_and_new(edits, lambda call: True)[side])
    sides = [f"fused ({_main_name(fused)})", f"unfused ({own})"]
    dropout_ps = sum(
        edit.price_ps for edit in edits if "dropout" in edit.call.op or "bernoulli" in edit.call.op
    )
    has_dropout = dropout_ps > NOTABLE * max(edit.price_ps for edit in edits)
    return cause_of(
        ATTENTION,
        names.ATTENTION,
        " → ".join(sides if side else sides[::-1]) + ", with dropout" * (has_dropout and bool(side)),
        edits,
    )


def _is_fused(call: Call) -> bool:
    return call.category == kernel_families.ATTENTION


def _is_batched(call: Call) -> bool:
    return "bmm" in call.op or sum(len(shape) > 2 for shape in parse_shapes(call.shapes)) > 1


def _matrix(call: Call) -> tuple[int | None, ...]:
    """The last two sizes of the first input."""
    return next(iter(parse_shapes(call.shapes)), ())[-2:]


def _main_name(forms: list[Form]) -> str:
    """The forward pass names it best."""
    by_name = Counter[str]()
    for form in [form for form in forms if form.call.is_forward] or forms:
        by_name[kernel_name(form.call) if form.call.kernel else op_name(form.call)] += round(form.time_ps)
    return by_name.most_common(1)[0][0]
