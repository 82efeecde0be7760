"""Generated kernels in place of the framework's own, or the other way round."""

from profdb.compare.causes import names
from profdb.compare.causes.cause import COMPILE, Cause, cause_of
from profdb.compare.load.calls import Call
from profdb.compare.thresholds import MOST, NOTABLE
from profdb.compare.work.changed import ChangedWork, calls_in, old_and_new, time_in
from profdb.compare.work.edits import Change, Edit, Form
from profdb.model.categories import COPY
from profdb.model.compiling import COMPILED


def compiled_code(work: ChangedWork, regions: tuple[float, float] | None) -> Cause | None:
    """`regions` says how often a step enters compiled code, if that changed."""
    unmatched = [edit for edit in work.edits if not edit.is_matched]
    generated, eager = old_and_new(unmatched, _is_generated), old_and_new(unmatched, _is_fusible)
    is_replaced = _replace(generated[1], eager[0]) or _replace(generated[0], eager[1])
    if not (work.is_compiled_on_one_side or regions or is_replaced):
        return None
    # The compiler also regroups products, as when it takes a bias out of one.
    has_products = all(old_and_new(unmatched, lambda call: call.is_product))

    def belongs(edit: Edit) -> bool:
        is_regrouped = _is_fusible(edit.call) or (has_products and edit.call.is_product)
        return edit.call.is_generated or (
            is_regrouped and (not edit.is_matched or edit.change == Change.CALLS)
        )

    noun = "kernels" if any(form.call.kernel for form in work.forms[1]) else "ops"
    said = [
        f"{name} {noun} {before:,.0f} → {after:,.0f}"
        for name, (before, after) in (
            ("eager", work.launches_of(_is_fusible)),
            ("compiled", work.launches_of(lambda call: call.is_generated and call.category != COMPILED)),
        )
        if round(before) != round(after)
    ]
    if regions:
        breaks = "more" if regions[1] > regions[0] else "fewer"
        said.insert(
            0, f"entries into compiled code {regions[0]:g} → {regions[1]:g}, as with {breaks} graph breaks"
        )
    return cause_of(COMPILE, names.COMPILED_CODE, "; ".join(said), work.take(belongs))


def _replace(generated: list[Form], eager: list[Form]) -> bool:
    """An edit inside compiled code changes generated kernels too, but takes no eager ones away."""
    is_as_much = time_in(eager) > MOST * time_in(generated) and calls_in(eager) > MOST * calls_in(generated)
    return is_as_much and time_in(generated) > NOTABLE * time_in(eager)


def _is_generated(call: Call) -> bool:
    return call.is_generated


def _is_fusible(call: Call) -> bool:
    return not (call.is_generated or call.is_product or call.category == COPY)
