"""Finding a timeline's steps. Stated steps win; else a loop is sought; else the capture is one pass."""

import re

import numpy as np

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps import stated
from profdb.ingest.rollup.timeline.steps.annotated_loop import annotated_loop
from profdb.ingest.rollup.timeline.steps.assignment import Steps, assigned
from profdb.ingest.rollup.timeline.steps.calls import calls_of
from profdb.ingest.rollup.timeline.steps.lone_pass import lone_pass
from profdb.ingest.rollup.timeline.steps.marks import HOST, Marks
from profdb.ingest.rollup.timeline.steps.repeated_calls import repeated_calls
from profdb.io.source import Source
from profdb.model.step_time import SERVER
from profdb.model.timeline import no_links

__all__ = ["HOST", "Marks", "Steps", "find_steps"]

_OVERRULE = "If that is wrong, name the steps with --step-pattern."


def find_steps(events: Events, source: Source, pattern: re.Pattern[str] | None, seeks_loop: bool) -> Steps:
    if pattern and (marks := stated.from_pattern(events, pattern)):
        return assigned(events, "pattern", marks)
    if pattern:
        message = f"has no event whose name matches the step pattern {pattern.pattern}, so that was not used."
        source.report("warning", "step_pattern", message)
    for marked_by, read in (
        (SERVER, stated.from_server),
        ("marker", stated.from_markers),
        ("file", stated.from_starts),
    ):
        if marks := read(events):
            return assigned(events, marked_by, marks)

    def inferred(marked_by: str, marks: dict[int, Marks], how: str) -> Steps:
        source.report(
            "info", "steps_inferred", f"has no step markers, so {how} counts as a step. {_OVERRULE}"
        )
        return assigned(events, marked_by, marks)

    def each_run(marks: Marks) -> str:
        return f"each run of {events.labels[events.label[marks.events[0]]].name[:80]}"

    if marks := stated.from_main_program(events):
        return inferred("program", marks, each_run(next(iter(marks.values()))))
    if marks := stated.from_optimizer(events):
        how, marks[HOST].events = each_run(marks[HOST]), marks[HOST].events[:0]
        return inferred("optimizer", marks, how)
    if seeks_loop and (calls := calls_of(events)):
        if loop := annotated_loop(events, calls):
            return inferred("annotation", {HOST: loop}, each_run(loop))
        if loop := repeated_calls(calls):
            return inferred(
                "repetition", {HOST: loop}, f"each of the {len(loop.number):,} repeats of its work"
            )
        if loop := lone_pass(calls):
            return inferred("pass", {HOST: loop}, "what follows its loading and warm-up")
    return Steps(None, {}, np.zeros(0, np.int64), no_links(len(events)))
