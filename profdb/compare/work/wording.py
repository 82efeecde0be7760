"""Edits in the user's words, for the column `why`."""

from collections import Counter, defaultdict

from profdb.compare.work.calls import Form, count_of
from profdb.compare.work.diff import WorkDiff
from profdb.compare.work.edits import Edit, Kind
from profdb.model.layers import enclosing
from profdb.model.text import count
from profdb.model.units import flops_text, size_text

_NOTABLE, _MOST_PHRASES, _MOST_NAMES, _LONGEST_KERNEL = 0.1, 3, 3, 60


def headline(edits: list[Edit]) -> Edit:
    """The edit that says most about their sum. People know an op best by its forward call."""
    sign = 1 if sum(edit.price_ps for edit in edits) >= 0 else -1
    dearest = max(edits, key=lambda edit: sign * edit.price_ps)
    forward = [
        edit
        for edit in edits
        if edit.kind == dearest.kind and sign * edit.price_ps > 0.3 * sign * dearest.price_ps
        if (side := edit.new or edit.old) and side.calls.is_forward
    ]
    return min(
        forward,
        key=lambda edit: (not _is_product(edit), len(list(edit.size_changes())), -sign * edit.price_ps),
        default=dearest,
    )


def _is_product(edit: Edit) -> bool:
    return any(side and side.calls.product for side in (edit.old, edit.new))


def explained(edits: list[Edit], found: WorkDiff, places: int = 1) -> str:
    by_kind: dict[Kind, list[Edit]] = defaultdict(list)
    phrases = _recomputation(edits, found, places)
    for edit in edits:
        # A checkpoint also regroups the work around it.
        if not phrases or edit.kind in (Kind.DTYPES, Kind.SHAPES):
            by_kind[edit.kind].append(edit)
    gross = {kind: sum(abs(edit.price_ps) for edit in its) for kind, its in by_kind.items()}
    least = _NOTABLE * max([*gross.values(), abs(sum(edit.price_ps for edit in edits))])
    # Another precision is rare and telling, even where the conversions around it cost more.
    kinds = [kind for kind in gross if gross[kind] >= least or _changes_precision(headline(by_kind[kind]))]
    kinds.sort(key=lambda kind: (kind == Kind.GONE, -gross[kind]))
    if {Kind.NEW, Kind.GONE} <= {*kinds}:
        # One way of computing replaces another, and other counts of calls are a part of that.
        kinds = [kind for kind in kinds if kind != Kind.CALLS]
    phrases += [_phrase(kind, by_kind[kind], found, places) for kind in kinds]
    if kinds == [Kind.SHAPES]:
        phrases += _other_sizes(by_kind[Kind.SHAPES], found)
    return "; ".join(phrases[:_MOST_PHRASES])


def _changes_precision(edit: Edit) -> bool:
    return edit.kind == Kind.DTYPES and all(
        side and "float" in side.form.dtypes for side in (edit.old, edit.new)
    )


def _recomputation(edits: list[Edit], found: WorkDiff, places: int) -> list[str]:
    """The repeat can be the very call that the baseline made, with the first pass in another form."""
    layers, added = {edit.unit.layer for edit in edits}, Counter[str]()
    ops = {edit.unit.op for edit in edits}
    units = [unit for layer in layers for unit in found.units_of_layer[layer] if unit.op in ops]
    for work, sign in ((found.candidate, 1), (found.reference, -1)):
        for unit in units:
            added[unit.op] += sign * round(
                sum(calls.recomputed * calls.call_ps for calls in work[unit].values())
            )
    if not added.total() / found.drift.factor > 0.3 * sum(edit.price_ps for edit in edits) > 0:
        return []
    op = added.most_common(1)[0][0]
    before, after = (
        sum(count_of(work[unit]) for unit in units if unit.op == op)
        for work in (found.reference, found.candidate)
    )
    return [f"{op} calls {before / places:.4g} → {after / places:.4g} (recomputed)"]


def _other_sizes(edits: list[Edit], found: WorkDiff) -> list[str]:
    """A phrase for a size that the headline does not show, if much of the price follows from it."""
    shown = {(before, after) for *_, before, after in headline(edits).size_changes()}
    others = [edit for edit in edits if shown.isdisjoint((a, b) for *_, a, b in edit.size_changes())]
    whole, own = (sum(edit.price_ps for edit in each) for each in (edits, others))
    return [_phrase(Kind.SHAPES, others, found, 1)] if whole and own / whole > 0.3 else []


def _phrase(kind: Kind, edits: list[Edit], found: WorkDiff, places: int) -> str:
    edit = headline(edits)
    op, old, new = _op(edit), edit.old, edit.new
    if old is None or new is None:
        return _added(edits, found) if new else f"no more {_names(edits, 1)}"
    if kind == Kind.CALLS:
        units = {each.unit for each in edits if each.unit.op == edit.unit.op}
        before, after = (
            sum(count_of(work[unit]) for unit in units) for work in (found.reference, found.candidate)
        )
        if before == after:
            before, after, op = (
                old.calls.per_step * places,
                new.calls.per_step * places,
                f"{op} {_shapes(new.form)}",
            )
        return f"{op} calls {before / places:.4g} → {after / places:.4g}"
    if kind == Kind.DTYPES:
        pairs = zip(old.form.dtypes.split(), new.form.dtypes.split(), strict=False)
        before_type, after_type = next(
            ((a, b) for a, b in pairs if a != b), (old.form.dtypes, new.form.dtypes)
        )
        return f"{op} {before_type} → {after_type}"
    if kind == Kind.SHAPES:
        pairs = zip(old.form.shapes.split(), new.form.shapes.split(), strict=True)
        return f"{op} {_shapes(old.form)} → {'×'.join(b for a, b in pairs if a != b)}"
    if kind == Kind.FLOPS:
        text = flops_text if old.calls.product else size_text
        return f"{op} {_shapes(old.form)} {text(old.calls.cost)} → {text(new.calls.cost)} a call".replace(
            "  ", " "
        )
    return f"{op} runs another kernel: {_kernel(old.form)} → {_kernel(new.form)}"


def _op(edit: Edit) -> str:
    """A compiler's name for a fusion does not say what it computes."""
    side, op = edit.new or edit.old, edit.unit.op
    return f"{op} ({side.calls.product})" if side and side.calls.product and "fusion" in op else op


def _added(edits: list[Edit], found: WorkDiff) -> str:
    edit = headline(edits)
    if any(layer in found.new_layers for layer in enclosing(edit.unit.layer)):
        return f"new layer, with {_op(edit)} {_shapes(edit.new.form) if edit.new else ''}".rstrip()
    names = _names(edits)
    return f"new {names} {_shapes(edit.new.form) if edit.new and names == edit.unit.op else ''}".rstrip()


def _names(edits: list[Edit], most: int = _MOST_NAMES) -> str:
    by_op: dict[str, float] = defaultdict(float)
    for edit in edits:
        by_op[edit.unit.op] += abs(edit.price_ps)
    ops = sorted(
        (op for op in by_op if by_op[op] >= _NOTABLE * max(by_op.values())), key=lambda op: -by_op[op]
    )
    return ", ".join(ops[:most]) + (f" and {count(len(ops) - most, 'other op')}" if ops[most:] else "")


def _shapes(form: Form) -> str:
    return "×".join(form.shapes.split())


def _kernel(form: Form) -> str:
    name = form.kernel.removeprefix("void ") or "none"
    return name if len(name) <= _LONGEST_KERNEL else f"{name[: _LONGEST_KERNEL - 1]}…"
