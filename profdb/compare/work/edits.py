"""How each op's work differs from the baseline's, and what each difference costs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from math import prod
from statistics import median
from typing import NamedTuple

import numpy as np

from profdb.compare.drift import Drift, agreed
from profdb.compare.naming import Unit
from profdb.compare.work.calls import Calls, Form, Forms, Work, cost_of
from profdb.compare.work.ragged import batch_sizes, outgrows, with_free_sizes
from profdb.model.layers import enclosing
from profdb.model.tensors import parse_shapes

_NONE = 1e-6
# How far the price that follows from a size is trusted, as a part of itself.
_MODEL_ERROR = 0.5
_LEAST_SCATTER = 0.02
_MOST_COMPARED = 300


class Kind(Enum):
    NEW = auto()
    GONE = auto()
    CALLS = auto()
    SHAPES = auto()
    DTYPES = auto()
    KERNEL = auto()
    # Where shapes are not at hand or are free, but costs are.
    FLOPS = auto()


class Side(NamedTuple):
    form: Form
    calls: Calls


class Edit(NamedTuple):
    unit: Unit
    kind: Kind
    old: Side | None
    new: Side | None
    # Per step, at the baseline's speed.
    price_ps: float = 0

    @property
    def base_ps(self) -> float:
        return self.old.calls.time_ps if self.old else 0

    def size_changes(self) -> Iterator[tuple[int, int, int, int]]:
        """For other shapes: the tensor, the axis, and the size before and after."""
        if self.old and self.new and self.kind in (Kind.SHAPES, Kind.DTYPES):
            pairs = zip(parse_shapes(self.old.form.shapes), parse_shapes(self.new.form.shapes), strict=True)
            for tensor, shapes in enumerate(pairs):
                for axis, (before, after) in enumerate(zip(*shapes, strict=True)):
                    if before != after and before and after:
                        yield tensor, axis, before, after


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
        found.reference[unit], found.candidate[unit] = (reference := _reference(olds)), new
        is_unusual = _is_unusual(olds, new)
        found.edits += (
            _edits(unit, reference, new) if is_unusual else _flops_edits(unit, olds, reference, new)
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
    found.edits = [edit._replace(price_ps=_price(edit, found.drift)) for edit in found.edits]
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


def _reference(olds: list[Forms]) -> Forms:
    """The work of the latest runs, at the time that its calls usually take."""
    recent = olds[-3:] if len(olds) >= 3 else olds[-1:]
    reference = {}
    for form in dict.fromkeys(form for forms in recent for form in forms):
        if count := median(forms[form].per_step if form in forms else 0 for forms in recent):
            seen = [forms[form] for forms in olds if form in forms]
            reference[form] = seen[-1].times(count)._replace(call_ps=median(calls.call_ps for calls in seen))
    return reference


def _is_unusual(olds: list[Forms], new: Forms) -> bool:
    """Whether some form is called more or less often than in the baseline."""
    for form in {form for forms in (*olds, new) for form in forms}:
        counts = [forms[form].per_step if form in forms else 0 for forms in olds]
        # One odd run in the baseline does not make its work usual, unless it is the latest.
        usual = [*sorted(counts)[1:-1], counts[-1]] if len(counts) >= 5 else counts
        slack = (
            max(forms[form].slack for forms in (*olds, new) if form in forms)
            if form in new and max(usual)
            else 0
        )
        if len({round(count, 6) for count in counts}) > 2:
            # The count depends on the data.
            slack += max(counts) - min(counts)
        if (
            not min(usual) - slack - _NONE
            <= (new[form].per_step if form in new else 0)
            <= max(usual) + slack + _NONE
        ):
            return True
    return False


def _edits(unit: Unit, old: Forms, new: Forms) -> Iterator[Edit]:
    more = {form: left for form, calls in new.items() if (left := calls.per_step - _count(old, form)) > _NONE}
    fewer = {
        form: left for form, calls in old.items() if (left := calls.per_step - _count(new, form)) > _NONE
    }
    for before, after in _nearest_forms(fewer, more):
        if (count := min(fewer[before], more[after])) > _NONE:
            fewer[before] -= count
            more[after] -= count
            kind = (
                Kind.DTYPES
                if before.dtypes != after.dtypes
                else Kind.SHAPES
                if before.shapes != after.shapes
                else Kind.KERNEL
            )
            yield Edit(
                unit, kind, Side(before, old[before].times(count)), Side(after, new[after].times(count))
            )
    for form, count in (more | {form: -count for form, count in fewer.items()}).items():
        if abs(count) <= _NONE:
            continue
        if form in old and form in new:
            yield Edit(
                unit,
                Kind.CALLS,
                Side(form, old[form]),
                Side(form, new[form].times(old[form].per_step + count)),
            )
        elif count > 0:
            yield Edit(unit, Kind.NEW, None, Side(form, new[form].times(count)))
        else:
            yield Edit(unit, Kind.GONE, Side(form, old[form].times(-count)), None)


def _count(forms: Forms, form: Form) -> float:
    return forms[form].per_step if form in forms else 0


def _nearest_forms(fewer: dict[Form, float], more: dict[Form, float]) -> list[tuple[Form, Form]]:
    """Pairs of forms whose tensors have equal ranks, those that differ least first."""
    by_ranks: dict[tuple[int, ...], list[tuple[Form, list[int | None]]]] = defaultdict(list)
    for form in fewer:
        by_ranks[_ranks(form)].append((form, _sizes(form)))
    pairs = []
    for after in more:
        sizes = _sizes(after)
        for before, old_sizes in by_ranks[_ranks(after)][:_MOST_COMPARED]:
            changed = {pair for pair in zip(old_sizes, sizes, strict=True) if pair[0] != pair[1]}
            # Sizes that follow from one setting change by one factor.
            factors = {round(b / a, 2) if a and b else 0 for a, b in changed}
            distance = (
                len(factors),
                len(changed),
                before.dtypes != after.dtypes,
                abs(fewer[before] - more[after]),
            )
            pairs.append((distance, before, after))
    return [(before, after) for _, before, after in sorted(pairs)]


def _ranks(form: Form) -> tuple[int, ...]:
    return tuple(map(len, parse_shapes(form.shapes)))


def _sizes(form: Form) -> list[int | None]:
    return [size for shape in parse_shapes(form.shapes) for size in shape]


def _flops_edits(unit: Unit, olds: list[Forms], old: Forms, new: Forms) -> list[Edit]:
    """Without shapes, other flops still show other sizes, if several baseline runs agree on theirs."""
    return [
        Edit(unit, Kind.FLOPS, Side(form, old[form]), Side(form, calls))
        for form, calls in new.items()
        if not form.shapes and form in old and calls.product and old[form].cost
        if abs(calls.cost / old[form].cost - 1) > 0.01
        and sum(form in forms and abs(forms[form].cost / old[form].cost - 1) < 1e-6 for forms in olds)
        > max(1, len(olds) / 2)
    ]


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


def _price(edit: Edit, drift: Drift) -> float:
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
