"""What a difference in work costs in a step, at the baseline's speed."""

from collections import defaultdict
from math import prod

import numpy as np

from profdb.compare.drift import Drift
from profdb.compare.work.edits import Edit, Kind, Side

# How far the price that follows from a size is trusted, as a part of itself.
_MODEL_ERROR = 0.5
_LEAST_SCATTER = 0.02


def price(edit: Edit, drift: Drift) -> float:
    old, new = edit.old, edit.new
    if old is None or new is None:
        return new.calls.time_ps / drift.factor if new else -edit.base_ps
    if edit.kind == Kind.CALLS:
        return (new.calls.per_step - old.calls.per_step) * old.calls.call_ps
    measured = new.calls.time_ps / drift.factor - edit.base_ps
    if edit.kind not in (Kind.SHAPES, Kind.FLOPS):
        return measured
    # The sizes give the sign and a first guess. The time corrects it as far as its noise allows.
    modelled = edit.base_ps * (_growth(edit, old, new) - 1)
    if not modelled:
        return 0
    # An op without a cost can be a view, which does not grow. So only its time can show that it did.
    guess, error = (modelled, _MODEL_ERROR * modelled) if old.calls.cost else (0, modelled)
    noise = max(drift.scatter, _LEAST_SCATTER) * 1.5 * edit.base_ps
    blended = guess + (measured - guess) * error**2 / (error**2 + noise**2)
    return blended if blended * modelled > 0 else 0


def _growth(edit: Edit, old: Side, new: Side) -> float:
    """The new call's cost over the old one's; else the same for the input that changed most."""
    is_exact = edit.kind == Kind.FLOPS or not (old.form.is_ragged or new.form.is_ragged)
    if old.calls.cost and new.calls.cost and is_exact:
        return new.calls.cost / old.calls.cost
    by_tensor: dict[int, list[float]] = defaultdict(list)
    for tensor, _, before, after in edit.size_changes():
        by_tensor[tensor].append(after / before)
    return max(map(prod, by_tensor.values()), key=lambda factor: abs(np.log(factor)), default=1)
