"""The facts about two runs that stand above their diff."""

from collections.abc import Callable, Mapping

from profdb.model.units import change_text, percent_text, size_text, time_text
from profdb.query.session import Session

_FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "step_time_ps": ("Step time", time_text),
    "peak_bytes": ("Peak memory", size_text),
    "busy_fraction": ("Device busy", percent_text),
    "flops_utilization": ("Flops utilization", percent_text),
}
_MOST_TAGS = 12


def headline(session: Session, base: str, new: str) -> list[str]:
    rows = {row["run"]: row for row in session.dicts("select * from run_summaries")}
    notes = []
    for column, (title, text) in _FIGURES.items():
        before, after = rows[base][column], rows[new][column]
        if before is not None or after is not None:
            shown = " → ".join("unknown" if value is None else text(value) for value in (before, after))
            is_relative = before and after is not None and text is not percent_text
            notes.append(
                f"{title}: {shown}" + (f" ({change_text(after / before - 1)})" if is_relative else "")
            )
    hardware = [
        f"{rows[run]['devices'] or 1} × {rows[run]['device_type'] or 'unknown'}" for run in (base, new)
    ]
    if hardware[0] != hardware[1]:
        notes.append(f"Hardware: {' → '.join(hardware)}")
    if tags := changed_tags(session.records[base].tags, session.records[new].tags):
        notes.append(f"Tags: {tags}")
    return notes


def drift_note(factor: float) -> str:
    return f"Drift: {change_text(factor - 1)} in the unchanged ops. Net is the change beyond that."


def changed_tags(before: Mapping[str, str], after: Mapping[str, str]) -> str | None:
    keys = [key for key in sorted({*before, *after}) if before.get(key) != after.get(key)]
    texts = [f"{key}: {before.get(key, '(none)')} → {after.get(key, '(none)')}" for key in keys[:_MOST_TAGS]]
    more = [f"{len(keys) - _MOST_TAGS} more"] if len(keys) > _MOST_TAGS else []
    return ", ".join(texts + more) or None
