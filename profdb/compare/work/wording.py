"""Edits in the user's words, for the column `why`."""

from collections import defaultdict

from profdb.compare.work.calls import Form
from profdb.compare.work.edits import Edit, Kind, WorkDiff
from profdb.model.layers import enclosing
from profdb.model.units import flops_text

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
        forward, key=lambda edit: (len(list(edit.size_changes())), -sign * edit.price_ps), default=dearest
    )


def explained(edits: list[Edit], found: WorkDiff, places: int = 1) -> str:
    by_kind: dict[Kind, list[Edit]] = defaultdict(list)
    for edit in edits:
        is_recomputed = edit.new and edit.new.calls.recomputed > (
            edit.old.calls.recomputed if edit.old else 0
        )
        by_kind[Kind.CALLS if is_recomputed and edit.kind == Kind.NEW else edit.kind].append(edit)
    gross = {kind: sum(abs(edit.price_ps) for edit in its) for kind, its in by_kind.items()}
    # Another type is rare and telling, even where the conversions around it cost more.
    kinds = [kind for kind in gross if gross[kind] >= _NOTABLE * max(gross.values()) or kind == Kind.DTYPES]
    kinds.sort(key=lambda kind: (kind == Kind.GONE, -gross[kind]))
    return "; ".join(_phrase(kind, by_kind[kind], found, places) for kind in kinds[:_MOST_PHRASES])


def _phrase(kind: Kind, edits: list[Edit], found: WorkDiff, places: int) -> str:
    edit = headline(edits)
    op, old, new = edit.unit.op, edit.old, edit.new
    if kind == Kind.CALLS:
        own = [each for each in edits if each.unit.op == op]
        added = sum(
            (e.new.calls.per_step if e.new else 0) - (e.old.calls.per_step if e.old else 0) for e in own
        )
        before = sum(
            calls.per_step for unit in {each.unit for each in own} for calls in found.reference[unit].values()
        )
        again = (
            " (recomputed)"
            if added > 0 and any(each.new and each.new.calls.recomputed for each in own)
            else ""
        )
        return f"{op} calls {before / places:.4g} → {(before + added) / places:.4g}{again}"
    if old is None or new is None:
        return _added(edits, found) if new else f"no more {_names(edits)}"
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
        return f"{op} {flops_text(old.calls.cost)} → {flops_text(new.calls.cost)} a call"
    return f"{op} runs another kernel: {_kernel(old.form)} → {_kernel(new.form)}"


def _added(edits: list[Edit], found: WorkDiff) -> str:
    edit = headline(edits)
    if any(layer in found.new_layers for layer in enclosing(edit.unit.layer)):
        return f"new layer, with {edit.unit.op} {_shapes(edit.new.form) if edit.new else ''}".rstrip()
    names = _names(edits)
    return f"new {names} {_shapes(edit.new.form) if edit.new and names == edit.unit.op else ''}".rstrip()


def _names(edits: list[Edit]) -> str:
    by_op: dict[str, float] = defaultdict(float)
    for edit in edits:
        by_op[edit.unit.op] += abs(edit.price_ps)
    ops = sorted(
        (op for op in by_op if by_op[op] >= _NOTABLE * max(by_op.values())), key=lambda op: -by_op[op]
    )
    return ", ".join(ops[:_MOST_NAMES]) + (f" and {len(ops) - _MOST_NAMES} more" if ops[_MOST_NAMES:] else "")


def _shapes(form: Form) -> str:
    return "×".join(form.shapes.split())


def _kernel(form: Form) -> str:
    name = form.kernel.removeprefix("void ") or "none"
    return name if len(name) <= _LONGEST_KERNEL else f"{name[: _LONGEST_KERNEL - 1]}…"
