"""The rows of a comparison: its causes, or each layer, op, kernel or shape with its part in them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from profdb.compare.causes.cause import MEMORY, Cause
from profdb.compare.comparison import Comparison
from profdb.compare.load import metrics
from profdb.compare.load.calls import IDLE_WAIT, INPUT_WAIT, WORK, Call, Kind
from profdb.compare.show.sentences import why
from profdb.compare.thresholds import NAMING_PART
from profdb.compare.work.edits import Edit
from profdb.compare.work.lines import Line
from profdb.compare.work.wording import explained, shapes_of
from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError
from profdb.model.layers import levels
from profdb.model.tensors import MOST_SHOWN

# A change of more than this many times the base says only that the base was next to nothing.
_LARGEST_CHANGE = 100
_NO_LINE = "(no line)"
LINE_COLUMNS = ("source_line", "line_text", "line_change")
_NAMES: dict[str, Callable[[Call], str]] = {
    "op": lambda call: call.name,
    "op_type": lambda call: call.op_type,
    "kernel": lambda call: call.kernel or "(no kernel)",
    "layer": lambda call: call.layer,
    "category": lambda call: call.category or "(no category)",
    "line": lambda call: call.source_line or _NO_LINE,
    "phase": lambda call: call.phase or "(no phase)",
    "shape": lambda call: " ".join(
        filter(None, (call.op, shapes_of(call, MOST_SHOWN), *dict.fromkeys(call.dtypes.split())))
    ),
}
GROUPINGS = ("cause", *_NAMES)


@dataclass
class _Sums:
    base: float = 0
    new: float = 0
    layers: set[str] = field(default_factory=set)
    # By the position of each cause that lies in it.
    nets: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    edits: list[Edit] = field(default_factory=list)


def relative(change: float, base: float) -> float | None:
    return float(change / base) if abs(change) < _LARGEST_CHANGE * base else None


def cause_row(comparison: Comparison, cause: Cause) -> Row:
    metric = metrics.MEMORY if cause.kind == MEMORY else comparison.metric
    amounts = {"base": cause.base, "new": cause.base + cause.net, "net": cause.net}
    return {f"{word}_{metric.unit}": metric.number(amount) for word, amount in amounts.items()} | {
        "kind": cause.kind,
        "name": cause.name,
        "why": why(comparison, cause),
        **line_columns(cause.line),
        "detail": cause.detail,
        "is_confirmed": cause.is_confirmed,
        "net_change": relative(cause.net, cause.base),
        "limit_change": None if cause.limit is None else relative(cause.limit, cause.base),
    }


def line_columns(line: Line | None) -> Row:
    return dict(
        zip(LINE_COLUMNS, (line.source_line, line.text, line.change) if line else (None,) * 3, strict=True)
    )


def grouped_rows(comparison: Comparison, by: str, depth: int | None) -> list[Row]:
    """What grew comes first, then what shrank, then the rest; each by size."""
    _require_names(comparison, by)
    has_idle_lines = by == "line" and comparison.idle_lines is not None

    def key_of(call: Call) -> tuple[str, str]:
        if call.kind == Kind.WAIT and not has_idle_lines:
            return call.name, ""
        if by == "layer":
            return "/".join(levels(call.layer)[:depth]), ""
        # A compiler gives the same number to another instruction in the next run.
        return _NAMES[by](
            call
        ), call.layer if by == "op" and call.is_generated and call.name != call.op else ""

    sums: dict[tuple[str, str], _Sums] = defaultdict(_Sums)
    for call, base, new in _with_idle_by_line(comparison) if has_idle_lines else _amounts(comparison):
        own = sums[key_of(call)]
        own.base, own.new = own.base + base, own.new + new
        own.layers.add(call.layer)
    for at, cause in enumerate(comparison.causes):
        for call, net in cause.shares:
            is_by_cause = has_idle_lines and not _is_an_op(call)
            sums[
                key_of(
                    call._replace(source_line=cause.line.key if cause.line else "") if is_by_cause else call
                )
            ].nets[at] += net
        for edit in cause.edits:
            for key in {key_of(form.call) for form in edit.forms}:
                sums[key].edits.append(edit)
    ranked = [
        _row(comparison, name, own) for (name, _), own in sums.items() if own.base or own.new or own.nets
    ]
    rows = [row for _, row in sorted(ranked, key=lambda each: each[0])]
    if by == "line":
        return [row | line_columns(_line_named(comparison, row["name"])) for row in rows]
    return rows


def _line_named(comparison: Comparison, name: str) -> Line | None:
    return None if name.startswith("(") else comparison.lines.line(name)


def _is_an_op(call: Call) -> bool:
    return call.kind in (*WORK, Kind.COLLECTIVE)


def _with_idle_by_line(comparison: Comparison) -> Iterator[tuple[Call, float, float]]:
    """A recording knows the line of all time between its ops."""
    yield from (each for each in _amounts(comparison) if _is_an_op(each[0]))
    for is_new, idle in enumerate(comparison.idle_lines or ()):
        for place, by_step in idle.items():
            time_ps = float(by_step.mean())
            yield IDLE_WAIT._replace(source_line=place.line), time_ps * (not is_new), time_ps * is_new


def _require_names(comparison: Comparison, by: str) -> None:
    if by == "kernel" and not any(part.call.kernel for part in comparison.new.parts):
        raise ProfdbError("These runs have no kernels, which only GPU captures name. Compare them by op.")
    if by == "line":
        for side in (comparison.base, comparison.new):
            if not any(part.call.source_line for part in side.parts):
                raise ProfdbError(f"Run {side.runs[-1]} has no lines of code. `profdb record` records them.")
    if by == "shape" and comparison.metric != metrics.TIME:
        raise ProfdbError(f"A diff by shape compares time. Compare {comparison.metric.name} by op or layer.")
    if by == "shape" and not comparison.base.has_shapes:
        raise ProfdbError(
            "Not all these runs have shapes. In PyTorch, use record_shapes=True. "
            "If version 0.1 stored one, ingest it again."
        )


def _amounts(comparison: Comparison) -> Iterator[tuple[Call, float, float]]:
    """Plain means. Paired work stands under the candidate's names."""
    base, new, pairing = comparison.base, comparison.new, comparison.pairing
    before, after = base.mean.tolist(), new.mean.tolist()
    amounts = [
        (new.parts[link.new].call, before[link.old] * link.old_share, after[link.new] * link.new_share)
        for link in pairing.links
    ]
    amounts += [(base.parts[at].call, before[at] * share, 0) for at, share in pairing.left[0].items()]
    amounts += [(new.parts[at].call, 0, after[at] * share) for at, share in pairing.left[1].items()]
    # A device's ops leave out the time in which it waits.
    waits = {
        call for cause in comparison.causes for call, _ in cause.shares if call in (INPUT_WAIT, IDLE_WAIT)
    }
    return (each for each in amounts if each[0].kind != Kind.WAIT or each[0] in waits)


def _row(comparison: Comparison, name: str, sums: _Sums) -> tuple[tuple[int, bool, float, str], Row]:
    metric = comparison.metric
    base, new, net = metric.number(sums.base), metric.number(sums.new), metric.number(sum(sums.nets.values()))
    main = comparison.causes[max(sums.nets, key=lambda at: sums.nets[at] * net)] if sums.nets else None
    is_changed = abs(net) > NAMING_PART * comparison.thresholds.min_share * comparison.base.whole
    verdict = (metric.grown if net > 0 else metric.shrunk) if is_changed else "same"
    if bool(base) != bool(new) and name != INPUT_WAIT.name:
        verdict = "added" if new else "removed"
    said = None
    if main and verdict != "same":
        said = explained(sums.edits, comparison.work) if main.edits and sums.edits else why(comparison, main)
    layer = next(iter(sums.layers)) if len(sums.layers) == 1 else "("
    row = {
        "name": name,
        "verdict": verdict,
        **{
            f"{word}_{metric.unit}": amount
            for word, amount in (("base", base), ("new", new), ("delta", new - base), ("net", net))
        },
        "net_change": relative(net, base),
        "layer": None if layer.startswith("(") else layer,
        "why": said,
    }
    order = (0 if net > 0 else 1) if is_changed else 2
    return (
        order,
        bool(is_changed and main and not main.is_confirmed),
        -abs(net if is_changed else new - base),
        name,
    ), row
