"""One run's findings, with where its step goes and what the capture could not show."""

import shlex
from typing import Any

from profdb.diagnose.largest_costs import largest_costs
from profdb.diagnose.whole_job import job_notes
from profdb.model.errors import ProfdbError
from profdb.model.graphs import CAPTURE_FOLDER
from profdb.model.text import count
from profdb.model.units import percent_text, time_text
from profdb.query.coverage import coverage_notes, hole_in
from profdb.query.results import Result
from profdb.query.session import Session
from profdb.render.presentation import Presentation

_FINDINGS = """
    select kind, name, saving_ps, saving_share, evidence, advice, source_line, line_text from findings order by rank
"""
_FACTS = """
    select
        *,
        (select max(duration_ps) from _breakdowns where is_warm_up) as warm_up_ps,
        exists (
            from problems where code in ('tracer_error', 'tracer_warning', 'capped', 'cut', 'overwritten')
        ) as lacks_events,
        exists (from problems where code = 'graph_replays') as lacks_capture,
        exists (from stored.op_shapes where shapes is not null) as has_shapes,
        (select [min(duration_ps), max(duration_ps)] from step_means) as step_range_ps,
        (select min(marked_by) from stored.steps) as marked_by,
        exists (from stored.steps where input_wait_ps is not null or requests > 0) as marks_input,
        (select nullif(device_type, 'CPU') from runs where side = 'host') as unseen_device
    from _run_means
"""
_PARTS = {
    "compute_ps": "compute",
    "exposed_communication_ps": "exposed communication",
    "copy_ps": "copies",
    "idle_ps": "idle",
}
_STEPS_FOUND = {
    "program": "each run of the main program",
    "optimizer": "each run of the main optimizer",
    "annotation": "each repeat of the annotation around the work",
    "repetition": "each repeat of the work",
    "pass": "what follows loading and warm-up",
}
_MUCH_IDLE = 0.25
_UNJUDGED = "No findings: with work missing from the capture, nothing shows where a step's time goes."


def advise(session: Session, run: str) -> Result:
    """`session` holds this run alone."""
    record = session.records[run]
    findings = session.query(_FINDINGS)
    if record.origin.reader_version < 2 and (outdated := coverage_notes(session)):
        raise ProfdbError(outdated[0])
    has_holes = record.summary.has_holes
    is_idle, figures = False, {}
    if has_holes:
        notes = [hole_in(session, run), *(job_notes(session, run) if "job_steps" in record.files else [])]
    elif "step_breakdown" in record.files:
        (facts,) = session.dicts(_FACTS)
        is_idle = facts["idle_ps"] > _MUCH_IDLE * facts["duration_ps"]
        figures = {"step_time_ps": facts["duration_ps"]} | {part: facts[part] for part in _PARTS}
        costs = largest_costs(session, facts["duration_ps"])
        notes = [_overview(run, facts), *filter(None, [costs])]
        notes += job_notes(session, run) if "job_steps" in record.files else []
        notes += _limits(facts, record.summary.missing_ranks)
    elif len(findings):
        notes = [f"Run {run} has no timeline of ops, so only its memory is judged."]
    else:
        report = "top-ops" if "op_metrics" in record.files else "memory-peak"
        raise ProfdbError(
            f"Run {run} has no timeline of ops, so nothing shows what its steps wait for. "
            f"Ingest a trace beside it, or see `profdb report {report}`."
        )
    if sum(saving is not None for saving in findings.column("saving_ps")) > 1:
        notes.append("Each saving is the most that its fix could bring. They overlap, so they do not add up.")
    findings.presentation = Presentation(
        notes,
        _UNJUDGED if has_holes else _without_findings(run, is_idle),
        beneath="evidence advice",
        quoted="source_line line_text",
        figures={"run": run, **figures},
    )
    if not any(findings.column("source_line")):
        findings.presentation.hidden = ["source_line", "line_text"]
    return findings


def _without_findings(run: str, is_idle: bool) -> str:
    if is_idle:
        return (
            "No findings, though much of the time is idle. That can be a wait for threads or a device that "
            f"the capture does not show. `profdb report idle --run {shlex.quote(run)}` has the places."
        )
    return (
        "No findings: nothing that profdb looks for would save 3% of the time. "
        f"`profdb report critical-path --run {shlex.quote(run)}` shows the work that it goes to."
    )


def _overview(run: str, facts: dict[str, Any]) -> str:
    length_ps = facts["duration_ps"]
    parts = ", ".join(
        f"{percent_text(facts[column] / length_ps)} {name}"
        for column, name in _PARTS.items()
        if facts[column] and length_ps
    )
    where = f"the {facts['chip']}" if facts["devices"] == 1 else count(facts["devices"], facts["chip"])
    if facts["steps"] is None:
        return (
            f"{run} has no steps, so all figures are for the whole capture "
            f"of {time_text(length_ps)} on {where}: {parts}."
        )
    mean = f" (the mean of {facts['steps']})" if facts["steps"] > 1 else ""
    return f"A step of {run} takes {time_text(length_ps)} on {where}{mean}: {parts}."


def _limits(facts: dict[str, Any], missing_ranks: int) -> list[str]:
    notes = []
    if found := _STEPS_FOUND.get(facts["marked_by"]):
        notes.append(f"No steps are marked, so {found} counts as one.")
    if facts["warm_up_ps"]:
        notes.append(f"The first step took {time_text(facts['warm_up_ps'])}, and is left out as warm-up.")
    shortest_ps, longest_ps = facts["step_range_ps"]
    if longest_ps > 2 * shortest_ps:
        notes.append(
            f"The devices' own figures range from {time_text(shortest_ps)} to {time_text(longest_ps)}, "
            "so their mean says little. The view `step_means` has each."
        )
    if facts["lacks_events"]:
        notes.append("The capture lacks events, so some idle time may be work. See `profdb report problems`.")
    unseen = {
        f"the {facts['unseen_device']}, since the capture has none of its ops": facts["unseen_device"],
        "input, since no fetch is marked": not facts["marks_input"] and not facts["idle_input_ps"],
        "attention and the sizes of products, since no shapes were recorded": not facts["has_shapes"],
        f"the ops inside graph replays, since the run has no trace of their capture ({CAPTURE_FOLDER}/)": facts[
            "lacks_capture"
        ],
        "most idle time, since the capture shows no launches": 2 * facts["idle_unknown_ps"]
        > max(facts["idle_ps"], 0.06 * facts["duration_ps"]),
        f"{count(missing_ranks, 'rank')} without a profile": missing_ranks > 0,
    }
    if reasons := [reason for reason, holds in unseen.items() if holds]:
        notes.append(f"Not judged: {'; '.join(reasons)}.")
    return notes
