"""How a run's work differs from its baseline's."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from profdb.compare.drift import Drift, agreed
from profdb.compare.naming import Unit
from profdb.compare.work.calls import Work, cost_of
from profdb.compare.work.edits import Edit, Kind, Side
from profdb.compare.work.forms import flops_edits, form_edits, has_unusual_calls, reference_forms
from profdb.compare.work.prices import price
from profdb.compare.work.ragged import batch_sizes, outgrows, with_free_sizes
from profdb.model.layers import enclosing


@dataclass
class WorkDiff:
    edits: list[Edit] = field(default_factory=list)
    # The baseline's work that the edits start from.
    reference: Work = field(default_factory=dict)
    candidate: Work = field(default_factory=dict)
    # Of the calls that did not change.
    drift: Drift = field(default_factory=Drift)
    ragged: set[Unit] = field(default_factory=set)
    # By run: how large its ragged batches were, beside those of the others.
    sizes: dict[str, float] = field(default_factory=dict)
    new_layers: set[str] = field(default_factory=set)
    has_shapes: bool = False
    # Whether every run has the table that shapes would be in.
    is_detailed: bool = False

    @cached_property
    def units_of_layer(self) -> dict[str, list[Unit]]:
        units = defaultdict(list)
        for unit in self.candidate:
            units[unit.layer].append(unit)
        return units


def diff_work(by_run: dict[str, Work]) -> WorkDiff:
    """The candidate comes last. The baseline is oldest first, and already in the candidate's terms."""
    *baseline, candidate = by_run.values()
    found = WorkDiff(has_shapes=any(form.shapes for forms in candidate.values() for form in forms))
    costs = {}
    for unit in dict.fromkeys(unit for work in (candidate, *baseline) for unit in work):
        *olds, new = runs = with_free_sizes(
            [work.get(unit, {}) for work in baseline], candidate.get(unit, {})
        )
        found.reference[unit], found.candidate[unit] = (reference := reference_forms(olds)), new
        is_unusual = has_unusual_calls(olds, new)
        found.edits += (
            form_edits(unit, reference, new) if is_unusual else flops_edits(unit, olds, reference, new)
        )
        if any(form.is_ragged for form in new):
            found.ragged.add(unit)
            if not is_unusual and all(map(cost_of, runs)):
                costs[unit] = np.array(list(map(cost_of, runs)))
    if costs:
        sizes = batch_sizes(np.array(list(costs.values())))
        found.sizes = dict(zip(by_run, sizes, strict=True))
        for unit, its in costs.items():
            found.edits += _ragged_edits(unit, found, outgrows(its, sizes), sizes[-1] / np.median(sizes[:-1]))
    found.drift = _drift(found)
    found.edits = [edit._replace(price_ps=price(edit, found.drift)) for edit in found.edits]
    layers = [
        {layer for unit, forms in work.items() if forms for layer in enclosing(unit.layer)}
        for work in (candidate, found.reference)
    ]
    found.new_layers = layers[0] - layers[1]
    return found


def _drift(found: WorkDiff) -> Drift:
    edited = {edit.unit for edit in found.edits}
    unchanged = [
        (calls.per_step * found.candidate[unit][form].call_ps, calls.time_ps)
        for unit, forms in found.reference.items()
        for form, calls in forms.items()
        # Beside other shapes, a call that states none may have changed too.
        if unit not in edited and form in found.candidate[unit] and (form.shapes or not found.has_shapes)
    ]
    after, before = np.array(unchanged).reshape(-1, 2).T
    return agreed(after, before, before / np.sqrt(before.clip(1))) or Drift(scatter=0.1)


def _ragged_edits(unit: Unit, found: WorkDiff, growth: float, size: float) -> list[Edit]:
    """Free sizes can still add up to more, as when each token goes to one more expert."""
    old, new = found.reference[unit], found.candidate[unit]
    return [
        Edit(
            unit,
            Kind.FLOPS,
            Side(form, old[form]),
            Side(form, calls._replace(call_ps=calls.call_ps / size, cost=old[form].cost * growth)),
        )
        for form, calls in new.items()
        if growth != 1 and form.is_ragged and form in old and old[form].cost
    ]
