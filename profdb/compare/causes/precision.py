"""Products in another number type, with the casts that feed them."""

import re
from collections import Counter
from collections.abc import Callable

from profdb.compare.causes import names
from profdb.compare.causes.cause import PRECISION, Cause, cause_of
from profdb.compare.load.calls import Call
from profdb.compare.thresholds import MOST, NOTABLE
from profdb.compare.work.changed import ChangedWork, old_and_new, time_in
from profdb.compare.work.edits import Change, Edit, Form

_CAST = re.compile(r"(?i)to_?copy|::to$|^convert|cast$")


def changed_types(work: ChangedWork) -> tuple[str, str] | None:
    """Of the products, if a notable part of them changed. Only a kernel's name tells TF32 from float32."""
    sides, in_all = (
        old_and_new(work.all_edits, lambda call: call.is_product),
        work.time_of(lambda call: call.is_product),
    )
    if not any(time_in(forms) > NOTABLE * whole for forms, whole in zip(sides, in_all, strict=True)):
        return None
    for type_of in (_type_in_kernel, _type_of_inputs):
        before, after = (_main_type(forms, type_of) for forms in sides)
        if before and after and before != after:
            return before, after
    return None


def precision(work: ChangedWork) -> Cause | None:
    if (types := changed_types(work)) is None:
        return None

    def follows(edit: Edit) -> bool:
        if edit.call.is_product or edit.change == Change.DTYPES or _is_cast(edit.call):
            return True
        # Without recorded types, every kernel that has changed may have done so for this.
        return not edit.call.dtypes and not work.is_compiled_on_one_side

    layer = work.local_layer(
        edit.call for edit in work.edits if edit.call.is_product and edit.change != Change.COST
    )
    return cause_of(
        PRECISION, layer or names.PRECISION, f"products {types[0]} → {types[1]}", work.take(follows)
    )


def _main_type(forms: list[Form], type_of: Callable[[Call], str]) -> str:
    by_type = Counter[str]()
    for form in forms:
        by_type[type_of(form.call)] += round(form.time_ps)
    return next((name for name, time_ps in by_type.items() if time_ps > MOST * by_type.total()), "")


def _type_in_kernel(call: Call) -> str:
    return call.number_type


def _type_of_inputs(call: Call) -> str:
    return next(iter(call.dtypes.split()), "").strip("?") or call.number_type.replace("tfloat", "float")


def _is_cast(call: Call) -> bool:
    converts = call.category == "data movement" and len(set(call.dtypes.split())) > 1
    return converts or call.category == "quantization" or _CAST.search(call.op) is not None
