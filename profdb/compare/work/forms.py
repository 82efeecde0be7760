"""One op's forms, held against those that it has in the baseline."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from profdb.compare.naming import Unit
from profdb.compare.work.calls import Form, Forms
from profdb.compare.work.edits import Edit, Kind, Side
from profdb.model.tensors import parse_shapes

_NONE = 1e-6
_MOST_COMPARED = 300


def reference_forms(olds: list[Forms]) -> Forms:
    """The work of the latest runs, at the time that its calls usually take."""
    recent = olds[-3:] if len(olds) >= 3 else olds[-1:]
    reference = {}
    for form in dict.fromkeys(form for forms in recent for form in forms):
        if count := median(forms[form].per_step if form in forms else 0 for forms in recent):
            seen = [forms[form] for forms in olds if form in forms]
            reference[form] = seen[-1].times(count)._replace(call_ps=median(calls.call_ps for calls in seen))
    return reference


def has_unusual_calls(olds: list[Forms], new: Forms) -> bool:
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


def form_edits(unit: Unit, old: Forms, new: Forms) -> Iterator[Edit]:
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


def flops_edits(unit: Unit, olds: list[Forms], old: Forms, new: Forms) -> list[Edit]:
    """Without shapes, other flops still show other sizes, if several baseline runs agree on theirs."""
    return [
        Edit(unit, Kind.FLOPS, Side(form, old[form]), Side(form, calls))
        for form, calls in new.items()
        if not form.shapes and form in old and calls.product and old[form].cost
        if abs(calls.cost / old[form].cost - 1) > 0.01
        and sum(form in forms and abs(forms[form].cost / old[form].cost - 1) < 1e-6 for forms in olds)
        > max(1, len(olds) / 2)
    ]
