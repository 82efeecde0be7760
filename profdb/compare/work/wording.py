"""Edits in the user's words, for the column `why`."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from profdb.compare.load.calls import Call
from profdb.compare.thresholds import NOTABLE
from profdb.compare.work.changed import ChangedWork
from profdb.compare.work.edits import Change, Edit, price_of
from profdb.model.kernels import function_name, qualified_name
from profdb.model.text import count
from profdb.model.units import flops_text, size_text

_MOST_PHRASES, _MOST_NAMES, _LONGEST_NAME = 3, 3, 48


def headline(edits: list[Edit]) -> Edit:
    """The edit that says most about their sum. People know an op best by its forward call."""
    sign = 1 if price_of(edits) >= 0 else -1
    largest = max(edits, key=lambda edit: sign * edit.price_ps)
    forward = [
        edit
        for edit in edits
        if edit.change == largest.change
        and edit.call.is_forward
        and sign * edit.price_ps > NOTABLE * sign * largest.price_ps
    ]
    return min(
        forward,
        key=lambda edit: (not edit.call.is_product, len(list(edit.size_changes())), -sign * edit.price_ps),
        default=largest,
    )


def explained(edits: list[Edit], work: ChangedWork, places: int = 1) -> str:
    """Counts are for one of the `places` that changed alike."""
    by_change: dict[Change, list[Edit]] = defaultdict(list)
    phrases = _recomputation(edits, work, places)
    for edit in edits:
        # A checkpoint also regroups the work around it.
        if not phrases or edit.change in (Change.DTYPES, Change.SHAPES):
            by_change[edit.change].append(edit)
    gross = {change: sum(abs(edit.price_ps) for edit in own) for change, own in by_change.items()}
    least = NOTABLE * max([*gross.values(), abs(price_of(edits))])
    # Another precision is rare and telling, even where the conversions around it cost more.
    changes = [
        change for change in gross if gross[change] >= least or float_change(headline(by_change[change]))
    ]
    changes.sort(key=lambda change: (change == Change.GONE, -gross[change]))
    if {Change.NEW, Change.GONE} <= {*changes}:
        # One way of computing replaces another, and other counts of calls are a part of that.
        changes = [change for change in changes if change != Change.CALLS]
    phrases += [_phrase(by_change[change], work, places) for change in changes]
    if changes == [Change.SHAPES]:
        phrases += _other_sizes(by_change[Change.SHAPES], work)
    return "; ".join(phrases[:_MOST_PHRASES])


def float_change(edit: Edit) -> tuple[str, str] | None:
    """The first floating-point type that became another."""
    if not (edit.old and edit.new):
        return None
    pairs = zip(edit.old.call.dtypes.split(), edit.new.call.dtypes.split(), strict=False)
    return next(((old, new) for old, new in pairs if old != new and "float" in old and "float" in new), None)


def op_name(call: Call) -> str:
    """A compiler's name for a fusion does not say what it computes, and a kernel's whole name is unreadable."""
    if call.is_product and "fusion" in call.op:
        return f"{call.op} ({call.category})"
    return kernel_name(call) if call.name == call.kernel else call.op


def kernel_name(call: Call) -> str:
    whole = call.launch[0] if call.launch else call.kernel or call.op
    # CUTLASS names all its kernels alike, and says what they are in a template's argument.
    name = function_name(
        whole.partition("<")[2].partition(">")[0]
        if "cutlass::" in qualified_name(whole) and "<" in whole
        else whole
    )
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def op_names(timed_calls: Iterable[tuple[Call, float]], most: int = _MOST_NAMES) -> str:
    by_op = Counter[str]()
    for call, time_ps in timed_calls:
        by_op[op_name(call)] += round(abs(time_ps))
    ops = [op for op, time_ps in by_op.most_common() if time_ps >= NOTABLE * max(by_op.values())]
    return ", ".join(ops[:most]) + (f" and {count(len(ops) - most, 'other op')}" if ops[most:] else "")


def shapes_of(call: Call, most: int = _MOST_NAMES) -> str:
    shapes = call.shapes.split()
    return "×".join(shapes[:most] + ["…"] * bool(shapes[most:]))


def _recomputation(edits: list[Edit], work: ChangedWork, places: int) -> list[str]:
    """The repeat can be the very call that the baseline made, with the first pass in another form."""
    units, added = {edit.call.unit for edit in edits}, Counter[str]()
    for sign, forms in zip((-1, 1), work.recomputed, strict=True):
        for form in forms:
            added[form.call.op] += sign * round(form.recomputed_ps) * (form.call.unit in units)
    if not added.total() > NOTABLE * price_of(edits) > 0:
        return []
    return [f"{_calls(added.most_common(1)[0][0], edits, work, places)} (recomputed)"]


def _calls(op: str, edits: list[Edit], work: ChangedWork, places: int) -> str:
    units = {edit.call.unit for edit in edits if edit.call.op == op}
    before, after = (sum(counts[unit] for unit in units) / places for counts in work.calls_by_unit)
    name = op_name(next(edit.call for edit in edits if edit.call.op == op))
    return f"{name} calls {before:,.5g} → {after:,.5g}" if before != after else f"other calls of {name}"


def _other_sizes(edits: list[Edit], work: ChangedWork) -> list[str]:
    """A phrase for a size that the headline does not show, if much of the price follows from it."""
    shown = {(before, after) for *_, before, after in headline(edits).size_changes()}
    others = [
        edit
        for edit in edits
        if shown.isdisjoint((before, after) for *_, before, after in edit.size_changes())
    ]
    return [_phrase(others, work, 1)] if abs(price_of(others)) > 2 * NOTABLE * abs(price_of(edits)) else []


def _phrase(edits: list[Edit], work: ChangedWork, places: int) -> str:
    """For edits with the same kind of change."""
    edit = headline(edits)
    op, old, new = op_name(edit.call), edit.old, edit.new
    if edit.change == Change.CALLS:
        return _calls(edit.call.op, edits, work, places)
    if old is None or new is None:
        names = op_names((each.call, each.price_ps) for each in edits)
        return f"new {names} {shapes_of(edit.call) * (names == op)}".rstrip() if new else f"no more {names}"
    if edit.change == Change.DTYPES:
        return f"{op} {' → '.join(float_change(edit) or (old.call.dtypes, new.call.dtypes))}"
    if edit.change == Change.SHAPES:
        pairs = zip(old.call.shapes.split(), new.call.shapes.split(), strict=True)
        changed = [after for before, after in pairs if before != after]
        return f"{op} {shapes_of(old.call)} → {'×'.join(changed[:_MOST_NAMES])}"
    if edit.change == Change.COST:
        text = flops_text if edit.call.is_product else size_text
        called = f"{op} {shapes_of(old.call)}".rstrip()
        return f"{called} {text(old.cost / old.calls)} → {text(new.cost / new.calls)} a call"
    if old.call.launch[:1] == new.call.launch[:1]:
        return f"{op} runs on another grid: {old.call.grid} → {new.call.grid}"
    return f"{op} runs another kernel: {kernel_name(old.call)} → {kernel_name(new.call)}"
