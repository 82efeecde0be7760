"""The work that has no equal on the other side, as edits with a price."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from math import log, prod, sqrt
from typing import NamedTuple

from profdb.compare.load.calls import WORK, Call, Unit
from profdb.compare.thresholds import COST_MODEL_ERROR
from profdb.compare.work.sides import Side
from profdb.model.aliases import Floats
from profdb.model.tensors import parse_shapes

# Holding every form of an op against every other is quadratic.
_MOST_COMPARED = 300


class Change(Enum):
    NEW = auto()
    GONE = auto()
    CALLS = auto()
    SHAPES = auto()
    DTYPES = auto()
    KERNEL = auto()
    # These show other sizes where there are no exact shapes.
    GRID = auto()
    COST = auto()


class Form(NamedTuple):
    """The calls of one op in one layer with the same shapes and types. Amounts are per step."""

    # That of its longest kernel.
    call: Call
    calls: float
    # At the baseline's speed.
    time_ps: float
    recomputed_ps: float
    cost: float

    def times(self, calls: float) -> "Form":
        share = calls / self.calls
        return Form(self.call, calls, self.time_ps * share, self.recomputed_ps * share, self.cost * share)


@dataclass(frozen=True, eq=False)
class Edit:
    change: Change
    old: Form | None
    new: Form | None
    price_ps: float = 0

    @property
    def forms(self) -> list[Form]:
        return [form for form in (self.old, self.new) if form]

    @property
    def call(self) -> Call:
        return self.forms[-1].call

    @property
    def base_ps(self) -> float:
        return self.old.time_ps if self.old else 0

    @property
    def is_matched(self) -> bool:
        return bool(self.old and self.new)

    def size_changes(self) -> Iterator[tuple[int, int, int, int]]:
        """For other shapes: the tensor, the axis, and the size before and after."""
        if self.old and self.new:
            pairs = zip(parse_shapes(self.old.call.shapes), parse_shapes(self.new.call.shapes), strict=True)
            for tensor, shapes in enumerate(pairs):
                for axis, (before, after) in enumerate(zip(*shapes, strict=True)):
                    if before != after and before and after:
                        yield tensor, axis, before, after


def price_of(edits: Iterable[Edit]) -> float:
    return sum(edit.price_ps for edit in edits)


def form_key(call: Call) -> Hashable:
    return call.shapes, call.dtypes, () if call.shapes else call.launch


def forms_of(
    side: Side, calls: list[Call], shares: dict[int, float], level: Floats
) -> dict[Unit, dict[Hashable, Form]]:
    """Of the given share of some parts. `level` has each part's time at the baseline's speed."""
    members: dict[Unit, dict[Hashable, list[Form]]] = defaultdict(dict)
    times = level.tolist()
    for at, share in shares.items():
        if (call := calls[at]).kind in WORK:
            part, time_ps = side.parts[at], times[at] * share
            own = Form(call, part.calls * share, time_ps, time_ps * call.is_recomputed, part.cost * share)
            members[call.unit].setdefault(form_key(call), []).append(own)
    return {unit: {key: _together(own) for key, own in forms.items()} for unit, forms in members.items()}


def _together(kernels: list[Form]) -> Form:
    """One call can launch several kernels."""
    if len(kernels) == 1 and kernels[0].calls:
        return kernels[0]
    launches: dict[Hashable, float] = defaultdict(float)
    for each in kernels:
        launches[each.call.launch] += each.calls
    return Form(
        max(kernels, key=lambda each: each.time_ps).call,
        # A summary may count no calls.
        max(launches.values()) or 1,
        sum(each.time_ps for each in kernels),
        sum(each.recomputed_ps for each in kernels),
        sum(each.cost for each in kernels),
    )


def edits_of(
    olds: dict[Unit, dict[Hashable, Form]],
    news: dict[Unit, dict[Hashable, Form]],
    paired: set[tuple[Unit, Hashable]],
    scatter: float,
) -> list[Edit]:
    """`paired` has the forms that both sides share, and `scatter` says how far a time is off by chance, if at all."""
    edits = []
    for unit in {**news, **olds}:
        for edit in _unit_edits(dict(olds.get(unit, {})), dict(news.get(unit, {}))):
            is_known = not edit.is_matched and (unit, form_key(edit.call)) in paired
            edits.append(
                replace(
                    edit, change=Change.CALLS if is_known else edit.change, price_ps=_price(edit, scatter)
                )
            )
    return edits


def _unit_edits(olds: dict[Hashable, Form], news: dict[Hashable, Form]) -> Iterator[Edit]:
    for key in [key for key in olds if key in news]:
        yield _matched(olds.pop(key), news.pop(key))
    for old_key, new_key in _nearest_first(olds, news):
        if old_key in olds and new_key in news:
            old, new = olds.pop(old_key), news.pop(new_key)
            calls = min(old.calls, new.calls)
            yield _matched(old.times(calls), new.times(calls))
            for forms, key, form in ((olds, old_key, old), (news, new_key, new)):
                if round(form.calls - calls, 6):
                    forms[key] = form.times(form.calls - calls)
    yield from (Edit(Change.GONE, form, None) for form in olds.values())
    yield from (Edit(Change.NEW, None, form) for form in news.values())


def _matched(old: Form, new: Form) -> Edit:
    before, after = old.call, new.call
    differences = {
        Change.DTYPES: before.dtypes != after.dtypes,
        Change.SHAPES: before.shapes != after.shapes,
        Change.KERNEL: before.launch[:1] != after.launch[:1]
        or (bool(before.shapes) and before.launch != after.launch),
        Change.GRID: before.launch != after.launch,
        Change.CALLS: round(old.calls - new.calls, 6) != 0,
    }
    return Edit(next((change for change, differs in differences.items() if differs), Change.COST), old, new)


def _nearest_first(olds: dict[Hashable, Form], news: dict[Hashable, Form]) -> list[tuple[Hashable, Hashable]]:
    """Pairs of forms whose tensors have equal ranks, those that differ least first."""
    by_ranks = defaultdict(list)
    for key, old in olds.items():
        by_ranks[_ranks(old)].append((key, old, _sizes(old)))
    pairs = []
    for new_key, new in news.items():
        sizes = _sizes(new)
        for old_key, old, old_sizes in by_ranks[_ranks(new)][:_MOST_COMPARED]:
            changed = {pair for pair in zip(old_sizes, sizes, strict=True) if pair[0] != pair[1]}
            # Sizes that follow from one setting change by one factor.
            factors = {round(after / before, 2) if before and after else 0 for before, after in changed}
            distance = (
                len(factors),
                len(changed),
                old.call.dtypes != new.call.dtypes,
                old.call.launch[:1] != new.call.launch[:1],
                abs(old.calls - new.calls),
                abs(old.time_ps - new.time_ps),
            )
            pairs.append((distance, old_key, new_key))
    return [(old_key, new_key) for _, old_key, new_key in sorted(pairs, key=lambda pair: pair[0])]


def _ranks(form: Form) -> tuple[int, ...]:
    return tuple(map(len, parse_shapes(form.call.shapes)))


def _sizes(form: Form) -> list[int | None]:
    return [size for shape in parse_shapes(form.call.shapes) for size in shape]


def _price(edit: Edit, scatter: float) -> float:
    """The measured change. Where sizes changed and times are noisy, the sizes give the sign and a first guess."""
    measured = (edit.new.time_ps if edit.new else 0) - edit.base_ps
    if not (scatter and edit.old and edit.new) or edit.change not in (
        Change.SHAPES,
        Change.CALLS,
        Change.COST,
    ):
        return measured
    modelled, noise = edit.base_ps * (_growth(edit, edit.old, edit.new) - 1), sqrt(2) * scatter * edit.base_ps
    if not modelled:
        return 0
    # An op without a cost can be a view, which does not grow. So only its time can show that it did.
    may_be_view = edit.change == Change.SHAPES and not edit.old.cost
    guess, error = (0, modelled) if may_be_view else (modelled, COST_MODEL_ERROR * modelled)
    blended = guess + (measured - guess) * error**2 / (error**2 + noise**2)
    return blended if blended * modelled > 0 else 0


def _growth(edit: Edit, old: Form, new: Form) -> float:
    """The new cost over the old; else the same for the calls and the input that changed most."""
    is_free = edit.change == Change.SHAPES and (old.call.is_ragged or new.call.is_ragged)
    if old.cost and new.cost and not is_free:
        return new.cost / old.cost
    by_tensor = defaultdict(list)
    for tensor, _, before, after in edit.size_changes():
        by_tensor[tensor].append(after / before)
    return (
        new.calls
        / old.calls
        * max(map(prod, by_tensor.values()), key=lambda factor: abs(log(factor)), default=1)
    )
