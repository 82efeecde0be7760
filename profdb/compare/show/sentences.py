"""A comparison in sentences: its verdict, its causes, and what the verdict rests on."""

from collections.abc import Callable, Sequence

from profdb.compare.causes.cause import REST, Cause
from profdb.compare.comparison import Comparison
from profdb.compare.gate.verdict import SAME, SLOWER, UNKNOWN
from profdb.compare.load.metrics import TIME
from profdb.compare.load.mix import is_served
from profdb.compare.load.outliers import NO_AMOUNT
from profdb.compare.show.changed_lines import changed_line_notes
from profdb.compare.show.figures import run_figures
from profdb.compare.show.tags import setting_notes
from profdb.compare.thresholds import NOTABLE, RUNS_TO_CONFIRM
from profdb.compare.timing.waiting import has_enough_runs
from profdb.model.text import count, listed
from profdb.model.units import change_text, percent_text, size_text

_FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "peak_bytes": ("Peak memory", size_text),
    "busy_fraction": ("Device busy", percent_text),
    "flops_utilization": ("Flops utilization", percent_text),
}
_SHAPE_ADVICE = {
    "pytorch": "Profile every run with record_shapes=True.",
    "tensorflow": "Compile with jit_compile=True. Older versions also record them with host_tracer_level=3.",
    "jax": "Profile with the HLO embedded, as jax.profiler does by default.",
}
# From this factor on, people say "times" and not "percent".
TIMES = 2
# With a larger gap between the judged and the measured change, a headline's percentage would not fit its two times.
_UNSEEN_GAP = 0.05


def headline(comparison: Comparison, titles: tuple[str, str] | None = None) -> str:
    """`titles` stand for the names of the baseline and the candidate."""
    verdict, metric = comparison.verdict, comparison.metric
    before, after = comparison.base.whole, comparison.new.whole
    base, new = titles or (title(comparison.base_runs), title(comparison.new_runs))
    per = "a step" if comparison.is_per_step else "in all"
    measured = f"{metric.text(before)} → {metric.text(after)} {per}"
    if verdict.word == UNKNOWN:
        return f"{new} beside {base}: {measured}."
    if verdict.word == SAME:
        said = f"{new} is as {'fast' if metric.grown == SLOWER else 'big'} as {base}"
    else:
        direction = metric.grown if verdict.word == SLOWER else metric.shrunk
        said = f"{new} is {_amount(verdict.change)} {direction} than {base}"
    said += " for each sample" * (verdict.samples != 1)
    unjudged = after - before - verdict.net
    if abs(unjudged) <= max(_UNSEEN_GAP * abs(verdict.net), comparison.thresholds.min_share * before):
        return f"{said}: {measured}."
    unnamed = "drift or unconfirmed" if metric == TIME else "in small changes"
    if verdict.word == SAME:
        return f"{said}: {measured}, a difference that is {unnamed}."
    judged, rest = signed(comparison, verdict.net), signed(comparison, unjudged)
    return f"{said}: {judged} {per}. With {rest} that is {unnamed}, it measured {measured}."


def _amount(change: float) -> str:
    """A gain is the part of the time that is saved, or from a half on the factor."""
    factor = max(1 + change, 1 / max(1 + change, NO_AMOUNT))
    return (
        f"{factor:,.1f} times" if factor >= TIMES else f"{abs(change):.{0 if abs(change) >= NOTABLE else 1}%}"
    )


def title(runs: Sequence[str]) -> str:
    return runs[0] if len(runs) == 1 else f"{len(runs)} runs ({runs[0]} to {runs[-1]})"


def signed(comparison: Comparison, amount: float) -> str:
    return "+" * (amount > 0) + comparison.metric.text(amount)


def why(comparison: Comparison, cause: Cause) -> str:
    said = cause.why
    if cause.samples != 1:
        said += f"; a sample takes {change_text(comparison.verdict.change)}"
    if not cause.is_confirmed:
        said += " (level within the noise)" if cause.is_of_work else " (unconfirmed)"
    return said


def cause_lines(comparison: Comparison, causes: list[Cause]) -> list[str]:
    """Indented, as a list under the line before."""
    lines = []
    for cause in causes:
        said = _named_why(comparison, cause)
        if cause.line:
            said += f"   {cause.line.source_line}  {cause.line.text or ''}".rstrip()
        lines.append(f"  {signed(comparison, cause.net):>10}  {said}")
    return lines


def cause_in_brief(comparison: Comparison, cause: Cause) -> str:
    place = f" at {cause.source_line}" if cause.source_line else ""
    return f"{signed(comparison, cause.net)} {_named_why(comparison, cause)}{place}"


def _named_why(comparison: Comparison, cause: Cause) -> str:
    if cause.kind == REST:
        return cause.name
    said = why(comparison, cause)
    return said if said.startswith(cause.name) else f"{cause.name}: {said}"


def named_causes(comparison: Comparison) -> list[Cause]:
    return [cause for cause in comparison.causes if cause.is_named]


def evidence(comparison: Comparison) -> list[str]:
    """What was compared, and what that leaves open."""
    metric, base = comparison.metric, comparison.base
    what = "self time" if metric == TIME else metric.name
    owner = "device" if comparison.side == "device" else "host"
    if comparison.is_per_step:
        notes = [f"Compares {what} on the {comparison.side} side, per step and {owner}."]
    else:
        notes = [
            f"Compares totals of {what} on the {comparison.side} side, per {owner}: a step count is unknown."
        ]
    notes = changed_line_notes(comparison) + notes
    if comparison.mix and is_served(base.samples[-1].run):
        coverage = percent_text(comparison.mix.coverage)
        notes.append(
            f"Compares steps of the same kind and size, which hold {coverage} of the baseline's time."
        )
    if len(base.samples) > 1:
        amounts = [sample.whole for sample in base.samples]
        notes.append(
            f"Baseline: {count(len(amounts), 'run')}, from {metric.text(min(amounts))} to {metric.text(max(amounts))}."
        )
    if others := [run for run in comparison.base_runs if run not in base.runs]:
        notes.append(f"Left out, since they did other work than {base.runs[-1]}: {listed(others, 'run')}.")
    if metric != TIME:
        return notes
    if comparison.drift != 1:
        notes.append(
            f"Drift: {change_text(comparison.drift - 1)} in the unchanged work. Causes are given without it."
        )
    if any(not cause.is_confirmed and not cause.is_of_work for cause in comparison.causes):
        is_ample = has_enough_runs(len(base.samples), len(comparison.new.samples))
        way = "`profdb ab`" if is_ample else f"{RUNS_TO_CONFIRM} baseline runs, or `profdb ab`,"
        notes.append(f"An unconfirmed cause counts in no verdict. {way} can settle it.")
    if not base.has_shapes:
        framework = comparison.loader.session.records[comparison.new_runs[-1]].summary.framework or ""
        advice = _SHAPE_ADVICE.get(
            framework, "Under Nsight Systems, run PyTorch in emit_nvtx(record_shapes=True)."
        )
        notes.append(
            f"Calls and kernels were compared, but not shapes. {advice} If version 0.1 stored a run, ingest it again."
        )
    return notes


def context(comparison: Comparison) -> list[str]:
    """Other figures and settings of the two sides. A group's figure is its median."""
    sides, session = (comparison.base_runs, comparison.new_runs), comparison.loader.session
    rows = comparison.summaries
    notes = []
    for column, (before, after) in run_figures(comparison).items():
        name, text = _FIGURES[column]
        if before is not None or after is not None:
            shown = " → ".join("unknown" if value is None else text(value) for value in (before, after))
            change = f" ({change_text(after / before - 1)})" if before and after is not None else ""
            notes.append(f"{name}: {shown}{change * (text is not percent_text)}")
    hardware = [
        f"{rows[runs[-1]]['devices'] or 1} × {rows[runs[-1]]['device_type'] or 'unknown'}" for runs in sides
    ]
    if hardware[0] != hardware[1]:
        notes.append(f"Hardware: {' → '.join(hardware)}")
    return notes + setting_notes(*(session.records[runs[-1]].tags for runs in sides))
