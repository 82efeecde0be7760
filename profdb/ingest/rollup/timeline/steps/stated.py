"""Steps that a capture states: by markers, by its files, or by the runs of a program or an optimizer."""

import re
from collections import Counter, defaultdict

import numpy as np

from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.steps.marks import HOST, Marks, by_clock, marks_of
from profdb.model.annotations import is_update
from profdb.model.arrays import nearest_from, sum_by, where
from profdb.model.serving import Batch, batch_of
from profdb.model.tables import Ints
from profdb.model.timeline import Role


def from_markers(events: Events) -> dict[int, Marks]:
    markers, marks = events.timeline.markers, dict[int, Marks]()
    if not markers:
        return marks
    for clock, found in by_clock(events, np.array(list(markers))).items():
        numbers = np.array([markers[event] for event in found.tolist()], np.int64)
        if len(np.unique(numbers)) < len(numbers):
            # Two loops, such as training and evaluation, count for themselves. The longer one wins.
            label = events.label[found]
            longest = label == np.bincount(label, events.duration_ps[found]).argmax()
            if longest.sum() > 1:
                found, numbers = found[longest], numbers[longest]
        marks[clock] = marks_of(events, found, numbers if len(np.unique(numbers)) == len(numbers) else None)
    return marks


def from_starts(events: Events) -> dict[int, Marks]:
    if not events.timeline.step_starts:
        return {}
    numbers, starts = map(
        np.array, zip(*sorted(events.timeline.step_starts.items(), key=lambda s: s[1]), strict=True)
    )
    return {HOST: Marks(numbers, starts, starts, fills_gaps=True)}


def from_main_program(events: Events) -> dict[int, Marks]:
    runs = np.flatnonzero(events.with_role(Role.PROGRAM))
    runs = runs[~events.feeds_input(runs)]
    if events.on_device[runs].any():
        runs = runs[events.on_device[runs]]
    if not len(runs):
        return {}
    # A call on the host can return long before its work ends, so that work's time decides.
    work: Counter[str | None] = Counter()
    op_times = sum_by(events.label[events.ops], events.op_self_ps, len(events.labels))
    for label, time_ps in zip(events.labels, op_times.tolist(), strict=True):
        if label.program:
            work[label.program] += time_ps
            work[label.program.partition("(")[0]] += time_ps
    own = sum_by(events.label[runs], events.duration_ps[runs], len(events.labels))
    main = max(np.unique(events.label[runs]).tolist(), key=lambda c: (work[events.labels[c].program], own[c]))
    name = events.labels[main].name
    found = by_clock(events, runs[events.labelled(lambda label: label.name == name)[runs]])
    if HOST in found:
        found[HOST] = _without_namesakes(events, found[HOST])
    if max(map(len, found.values())) < 2:
        return {}
    return {clock: marks_of(events, each, fills_gaps=clock == HOST) for clock, each in found.items()}


def _without_namesakes(events: Events, calls: Ints) -> Ints:
    """Functions can share a name, as lambdas do. Keep the calls of the program with the most work.

    A program that was compiled again for other shapes has the same scopes, and is no namesake.
    """
    is_call = np.zeros(len(events), np.bool_)
    is_call[calls] = True
    call = nearest_from(events.ops, events.up, is_call)
    linked = (call >= 0) & events.labelled(lambda label: label.program)[events.ops]
    if not linked.any():
        return calls
    programs = np.unique([label.program or "" for label in events.labels], return_inverse=True)[1]
    call, program = call[linked], programs[events.label[events.ops[linked]]]
    main = np.bincount(program, events.op_self_ps[linked]).argmax()
    scopes = defaultdict(set)
    for label, its_program in zip(events.labels, programs.tolist(), strict=True):
        if label.scope:
            scopes[its_program].add(label.scope)
    own = scopes.pop(main, set())
    alike = [each for each, its in scopes.items() if 2 * len(its & own) > len(its | own)]
    is_call[call] = False
    is_call[call[np.isin(program, [main, *alike])]] = True
    return calls[is_call[calls]]


def from_optimizer(events: Events) -> dict[int, Marks]:
    """A step ends with its optimizer's update. Updates with no pass between them end one step."""
    updates = where(events.labelled(is_update) & ~events.on_device)
    if len(updates) < 2 or not len(events.ops):
        return {}
    updates = by_clock(events, updates)[HOST]
    ends = events.end_ps(updates)
    is_pass = events.labelled(lambda label: label.phase in ("forward", "backward") or label.differentiable)
    passes = np.sort(events.start_ps[is_pass])
    if len(passes):
        passes_before = passes.searchsorted(ends)
        is_last = np.append(passes_before[1:] > passes_before[:-1], True)
    else:
        label = events.label[updates]
        is_last = label == np.bincount(label, events.duration_ps[updates]).argmax()
    updates, ends = updates[is_last], ends[is_last]
    if len(updates) < 2:
        return {}
    starts = np.append(min(events.start_ps[events.ops].min(), ends[0]), ends[:-1])
    return {HOST: Marks(np.arange(len(updates)), starts, ends, updates)}


def from_pattern(events: Events, pattern: re.Pattern[str]) -> dict[int, Marks]:
    """The user's own choice. What lies between two matches belongs to the first."""
    found = where(events.labelled(lambda label: pattern.search(label.name)) & (events.duration_ps > 0))
    on_host = found[~events.on_device[found]]
    if not len(found):
        return {}
    # Without the host's side, a kernel's name marks where each step starts.
    clocks = by_clock(events, on_host if len(on_host) else found)
    marks = marks_of(events, next(iter(clocks.values())))
    marks.end_ps[:-1] = marks.start_ps[1:]
    if events.role[marks.events[0]] in (Role.KERNEL, Role.OP, Role.RUNTIME):
        # A call is only the start of its step.
        marks.events, marks.fills_gaps = marks.events[:0], True
    return {HOST: marks}


def from_server(events: Events) -> dict[int, Marks]:
    """Where a step has two markers, the inner one has its work, and the outer one may know more of its batch."""
    is_marker = events.labelled(lambda label: label.role == Role.SCOPE and batch_of(label.name))
    markers = where(is_marker & ~events.on_device)
    around = nearest_from(events.parent[markers], events.parent, is_marker)
    is_shared = np.bincount(around + 1, minlength=len(events) + 1)[around + 1] > 1

    def batch(event: int) -> Batch:
        return (batch_of(events.labels[events.label[event]].name) if event >= 0 else None) or Batch()

    batches = {
        marker: batch(marker).completed_by(Batch() if shared else batch(outer))
        for marker, outer, shared in zip(markers.tolist(), around.tolist(), is_shared.tolist(), strict=True)
    }
    steps = np.array(
        [each for each in np.setdiff1d(markers, around).tolist() if batches[each].kind], np.int64
    )
    if not len(steps):
        return {}
    marks = marks_of(events, by_clock(events, steps)[HOST])
    marks.batches = [batches[marker] for marker in marks.events.tolist()]
    return {HOST: marks}
