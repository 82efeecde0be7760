"""The facts about runs that stand above their comparison."""

from collections.abc import Callable
from statistics import median

from profdb.compare.comparison import Comparison
from profdb.compare.settings import setting_notes
from profdb.model.units import change_text, percent_text, size_text, time_text
from profdb.query.session import Session

_FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "step_time_ps": ("Step time", time_text),
    "peak_bytes": ("Peak memory", size_text),
    "busy_fraction": ("Device busy", percent_text),
    "flops_utilization": ("Flops utilization", percent_text),
}


def headline(session: Session, base: list[str], new: list[str]) -> list[str]:
    """The step time comes first, if there is one. A group's figure is its median."""
    rows = {row["run"]: row for row in session.dicts("select * from run_summaries")}
    notes = []
    for column, (title, text) in _FIGURES.items():
        known = ([rows[run][column] for run in runs if rows[run][column] is not None] for runs in (base, new))
        before, after = (median(values) if values else None for values in known)
        if before is not None or after is not None:
            shown = " → ".join("unknown" if value is None else text(value) for value in (before, after))
            change = f" ({change_text(after / before - 1)})" if before and after is not None else ""
            notes.append(f"{title}: {shown}{change * (text is not percent_text)}")
    latest = base[-1], new[-1]
    hardware = [f"{rows[run]['devices'] or 1} × {rows[run]['device_type'] or 'unknown'}" for run in latest]
    if hardware[0] != hardware[1]:
        notes.append(f"Hardware: {' → '.join(hardware)}")
    return notes + setting_notes(*(session.records[run].tags for run in latest))


def work_notes(comparison: Comparison) -> list[str]:
    work = comparison.work
    if work.has_shapes or not work.reference:
        return []
    if not work.is_detailed:
        advice = "Version 0.1 stored some of these runs without them: ingest those again."
    elif comparison.framework == "pytorch":
        advice = "Profile every run with record_shapes=True."
    elif comparison.framework == "tensorflow":
        advice = "Compile with jit_compile=True. Older versions also record them with host_tracer_level=3."
    elif comparison.framework == "jax":
        advice = "Profile with the HLO embedded, as jax.profiler does by default."
    else:
        advice = "Under Nsight Systems, run PyTorch in emit_nvtx(record_shapes=True)."
    return [f"Calls and kernels were compared, but not shapes. {advice}"]


def drift_note(factor: float) -> str:
    return f"Drift: {change_text(factor - 1)} in the unchanged ops. Net is the change beyond that."
