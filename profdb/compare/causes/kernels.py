"""The same ops on the same shapes, run by other kernels."""

from profdb.compare.causes.cause import KERNEL, Cause, cause_of
from profdb.compare.thresholds import AUTOTUNED_MARGIN, MOST, NOTABLE
from profdb.compare.work.changed import ChangedWork, calls_in, old_and_new
from profdb.compare.work.edits import Change, Edit
from profdb.compare.work.wording import kernel_name, op_name
from profdb.model.kernel_families import CONVOLUTION, PRODUCTS


def other_kernels(work: ChangedWork) -> list[Cause]:
    causes = []
    for category in PRODUCTS:
        if edits := _of_products(work, category):
            causes.append(cause := _cause(edits))
            if category == CONVOLUTION:
                # The search changes a few kernels by much, and all of them together by little.
                in_all_ps = min(work.time_of(lambda call: call.category == CONVOLUTION))
                by_chance_ps = min(
                    AUTOTUNED_MARGIN * min(cause.base, cause.base + cause.net), NOTABLE * in_all_ps
                )
                cause.is_confirmed = abs(cause.net) > by_chance_ps
    if edits := work.take(lambda edit: edit.change == Change.KERNEL and edit.call.shapes):
        causes.append(_cause(edits))
    return causes


def _of_products(work: ChangedWork, category: str) -> list[Edit]:
    """Without shapes, about as many products of a category are taken to be the same ones."""
    unsized = [
        edit
        for edit in work.edits
        if not edit.call.shapes and edit.change in (Change.NEW, Change.GONE, Change.KERNEL, Change.CALLS)
    ]
    calls = list(map(calls_in, old_and_new(unsized, lambda call: call.category == category and call.kernel)))
    is_swapped = min(calls) > MOST * max(calls)
    # An op's other kernels prepare the data for its product.
    ops = {edit.call.op for edit in unsized if edit.call.category == category and is_swapped}
    swapped = {edit for edit in unsized if edit.call.op in ops}
    return work.take(
        lambda edit: edit in swapped or (edit.change == Change.KERNEL and edit.call.category == category)
    )


def _cause(edits: list[Edit]) -> Cause:
    main = max(edits, key=lambda edit: abs(edit.price_ps))
    olds, news = old_and_new(
        [main] if main.is_matched else edits, lambda call: call.category == main.call.category
    )
    before, after = (
        max(forms, key=lambda form: form.time_ps).call if forms else main.call for forms in (olds, news)
    )
    change = f"{kernel_name(before)} → {kernel_name(after)}"
    if kernel_name(before) == kernel_name(after):
        change = f"another variant of {kernel_name(after)}"
    name = op_name(main.call) if main.call.name != main.call.kernel else main.call.category
    return cause_of(KERNEL, name, f"other kernels for the same work, such as {change}", edits)
