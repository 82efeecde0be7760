"""Two runs, or two groups of runs, side by side."""

from collections.abc import Sequence

from profdb.compare import context, scope
from profdb.compare.comparison import Comparison
from profdb.compare.diff_rows import DiffRows
from profdb.compare.kinds import LAYER, OP, PYTHON, SIZE
from profdb.compare.metrics import TIME
from profdb.compare.naming import GROUPINGS
from profdb.compare.step_split import Part, StepSplit
from profdb.compare.thresholds import Thresholds
from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError, unknown
from profdb.model.units import time_text
from profdb.query.results import Result
from profdb.query.session import Session
from profdb.render.presentation import Presentation


class Diff(Result):
    """`drift` is the factor by which the unchanged ops differ; 1 where none was taken out.

    `parts` splits the change in step time into rows that add up to it, the largest first.
    """

    drift = 1.0
    parts = Result(Part._fields)


def diff(
    session: Session,
    base: list[str],
    new: list[str],
    by: str,
    depth: int | None,
    metric: str | None,
    thresholds: Thresholds,
) -> Diff:
    """Each side's runs are oldest first."""
    if by not in GROUPINGS:
        raise unknown("grouping", by, GROUPINGS)
    if depth is not None and (by != "layer" or depth < 1):
        raise ProfdbError("A depth is 1 or more, and goes with a diff by layer.")
    compared = scope.load(session, metric, by_layer=by in ("layer", "phase"))
    return diff_of(
        session, Comparison(session, compared, base, new[-1], thresholds), new, by, depth, thresholds
    )


def diff_of(
    session: Session,
    comparison: Comparison,
    new: list[str],
    by: str,
    depth: int | None,
    thresholds: Thresholds,
) -> Diff:
    base, compared = comparison.baseline, comparison.compared
    is_one_machine = len({record.summary.device_type for record in session.records.values()} - {None}) < 2
    table = DiffRows(session, comparison, new, is_one_machine, thresholds)
    drift = table.drift(by).factor
    rows, headline, parts = table.rows(by, depth), context.headline(session, base, new), []
    if compared.metric == TIME and all(record.summary.step_time_ps for record in session.records.values()):
        split = StepSplit(session, comparison, base, new)
        named = [each.cause for each in comparison.work_causes if each.cause.net < 0]
        named += [cause for cause in comparison.regressions()[0] if cause.kind in (LAYER, OP, PYTHON, SIZE)]
        parts = split.parts(named if is_one_machine else [], table.drift("layer").factor, drift)
        headline[1:1] = map(_part_line, parts)
        rows += _rows_without_op(split, thresholds) if compared.side == "device" else []
    else:
        headline += [f"Input: {cause.why}" for cause, _ in comparison.work_causes if cause.kind == SIZE]
    rows.sort(key=lambda row: _rank(row["verdict"] != "same", row["net"], row["name"]))
    amounts = {word: f"{word}_{compared.metric.unit}" for word in ("base", "new", "delta", "net")}
    fields = ["name", "verdict", *amounts, "net_change", *["layer"] * (by in ("op", "kernel")), "why"]
    notes = [f"{_title(base)} → {_title(new)}. {compared.description}", *headline]
    if compared.metric == TIME:
        notes.append(
            context.drift_note(drift)
            if is_one_machine
            else "Drift: none taken out, since the hardware differs."
        )
    result = Diff(
        [amounts.get(field, field) for field in fields],
        ([row.get(field) for field in fields] for row in rows),
        Presentation(notes + context.work_notes(comparison), hide_unknown=True, beneath="why"),
    )
    result.drift, result.parts = drift, Result(Part._fields, parts, Presentation(wrapped="why"))
    return result


def _rows_without_op(split: StepSplit, thresholds: Thresholds) -> list[Row]:
    """A device's ops leave out the time in which it waits."""
    waited = min(split.before.input_wait, max(split.before.not_working, 0))
    rows, idle_why = [], next((why for *_, why in split.idle_causes), "the device waits for the host")
    for name, base_ps, delta_ps, why in (
        ("(waiting for input)", waited, split.input_ps, "the device idles while the host gets a batch"),
        ("(idle)", max(split.before.not_working - waited, 0), split.idle_ps, idle_why),
    ):
        if abs(delta_ps) > thresholds.min_effect * split.before.step:
            base, delta = round(base_ps), round(delta_ps)
            amounts = {"base": base, "new": max(base + delta, 0), "delta": delta, "net": delta}
            verdict = TIME.grown if delta > 0 else TIME.shrunk
            rows.append(
                {
                    "name": name,
                    "verdict": verdict,
                    **amounts,
                    "net_change": delta / base if base else None,
                    "why": why,
                }
            )
    return rows


def _part_line(part: Part) -> str:
    amount = f"{'+' * (part.delta_ps > 0)}{time_text(part.delta_ps)}"
    return f"  {amount:>10}  {part.name}{f': {part.why}' if part.why else ''}"


def _title(runs: Sequence[str]) -> str:
    return runs[0] if len(runs) == 1 else f"{len(runs)} runs ({runs[0]} to {runs[-1]})"


def _rank(is_changed: bool, net: float, name: str) -> tuple[int, float, str]:
    """What grew, then what shrank, then the rest; each by size."""
    return (0 if net > 0 else 1) if is_changed else 2, -abs(net), name
