"""Relating an XSpace's events: what each one works for, which mark steps, and which carry an op's cost."""

import re
from collections.abc import Callable

import numpy as np

from profdb.io.paging import paged, release_memory
from profdb.model.arrays import (
    blocks,
    containing,
    follow,
    group,
    is_among,
    look_up,
    match_in_time,
    members,
    outermost,
    where,
)
from profdb.model.tables import MISSING, Ints, Mask
from profdb.model.timeline import Label, Role, Timeline, no_links
from profdb.readers.shared.xla.lines import CALLBACK, DATA_FUNCTION, Line
from profdb.readers.xspace.events import Gathered
from profdb.readers.xspace.hlo import kernel_name
from profdb.readers.xspace.stats import Sparse


class Linker:
    def __init__(self, gathered: Gathered, timeline: Timeline) -> None:
        self._gathered, self._timeline = gathered, timeline
        self._line = look_up(np.array(gathered.lines, np.int8), timeline.track)
        self._start = timeline.start_ps
        self._cause = paged(no_links(len(timeline)))

    def link(self) -> None:
        stat = self._gathered.stat
        self._connect(stat("_p"), stat("_c"))
        launches = self._line[stat("correlation_id").event] == Line.THREAD
        self._connect(_where(stat("correlation_id"), launches), _where(stat("correlation_id"), ~launches))
        self._link_elements()
        self._link_data_functions()
        release_memory(len(self._timeline))
        self._link_tpu_programs()
        release_memory(len(self._timeline))
        self._link_cpu_programs()
        release_memory(len(self._timeline))
        self._timeline.cause = self._cause if (self._cause >= 0).any() else None
        self._timeline.markers = self._markers()
        self._charge_once_per_execution()

    def _labelled(self, test: Callable[[Label], object]) -> Mask:
        return np.array([bool(test(label)) for label in self._timeline.labels])

    def _having(self, stat: Sparse, test: Callable[[Label], object]) -> Sparse:
        return _where(stat, look_up(self._labelled(test), look_up(self._timeline.label, stat.event)))

    def _end(self, events: Ints) -> Ints:
        return self._start[events] + self._timeline.duration_ps[events]

    def _connect(self, causes: Sparse, effects: Sparse) -> None:
        # On a CPU nearly all causes have no effect left, and matching needs memory for each.
        causes = _where(causes, is_among(causes.value, effects.value))
        found = match_in_time(
            causes.value, self._start[causes.event], effects.value, self._start[effects.event]
        )
        cause = follow(causes.event, found)
        linked = (cause >= 0) & (cause != effects.event)
        self._cause[effects.event[linked]] = cause[linked]

    def _link_elements(self) -> None:
        """A tf.data stage that produces an element works for the one that consumes it."""
        elements = self._gathered.stat("element_id")
        names = [
            label.name.removesuffix("Produce").removesuffix("Consume") for label in self._timeline.labels
        ]
        stage = np.unique(names, return_inverse=True)[1][self._timeline.label[elements.event]]
        elements = Sparse(elements.event, group(stage, elements.value)[0])
        consumers = self._having(elements, lambda label: label.name.endswith("Consume"))
        producers = self._having(elements, lambda label: label.name.endswith("Produce"))
        # Old versions count elements from zero, so the consumer is the first one after the producer.
        found = match_in_time(
            consumers.value, -self._end(consumers.event), producers.value, -self._start[producers.event]
        )
        self._cause[producers.event] = follow(consumers.event, found)

    def _link_data_functions(self) -> None:
        """The ops of a stage's function run on other threads, with only an id in common."""
        ids = self._gathered.stat("id")
        executors = self._having(ids, lambda label: label.name.startswith("ExecutorState::"))
        self._connect(
            self._having(ids, lambda label: label.name.startswith(DATA_FUNCTION)),
            _where(executors, self._cause[executors.event] < 0),
        )

    def _link_tpu_programs(self) -> None:
        modules = np.flatnonzero(self._line == Line.MODULES.value)
        if not len(modules):
            return
        stat, track = self._gathered.stat, self._timeline.track
        cores = [re.fullmatch(r"TPU:(\d{1,4})", each.device) for each in self._timeline.tracks]
        core = np.array([int(found[1]) if found else -1 for found in cores])
        run_ids = stat("run_id").at(modules)
        runs = _where(Sparse(modules, run_ids * 10_000 + core[track[modules]]), run_ids != MISSING)

        def on_host(name: str) -> Sparse:
            event, run_id = self._having(stat("run_id"), lambda label: label.name == name)
            return Sparse(event, run_id * 10_000 + stat("device_ordinal").at(event))

        self._connect(on_host("DoEnqueueProgram"), _where(runs, self._cause[runs.event] < 0))
        self._connect(runs, on_host(CALLBACK))
        consumers = stat("_c")
        self._connect(
            _where(consumers, self._line[consumers.event] == Line.MODULES),
            self._having(consumers, lambda label: label.name == CALLBACK),
        )
        devices = np.unique([each.device for each in self._timeline.tracks], return_inverse=True)[1]
        ops = np.flatnonzero(self._line == Line.OPS.value)
        for device, positions in members(devices[track[ops]]):
            own = self._outermost(modules[devices[track[modules]] == device])
            its = self._outermost(ops[positions], self._timeline.device_start_ps)
            middle = self._start[its] + self._timeline.duration_ps[its] // 2
            self._cause[its] = follow(own, containing(self._start[own], self._end(own), middle))

    def _outermost(self, events: Ints, clock: Ints | None = None) -> Ints:
        start = (self._start if clock is None else clock)[events]
        return events[outermost(start, start + self._timeline.duration_ps[events])]

    def _link_cpu_programs(self) -> None:
        """Nothing links XLA's CPU ops to their call, but a function's calls run in order."""
        labels, label = self._timeline.labels, self._timeline.label
        ops = self._having(self._gathered.stat("run_id"), lambda each: each.role == Role.OP and each.program)
        ops = _where(ops, look_up(self._line, ops.event) == Line.THREAD.value)
        if not len(ops.event):
            return
        functions = [(each.program or "").partition("(")[0].rstrip("_") for each in labels]
        function = np.unique(functions, return_inverse=True)[1].astype(np.int32)
        calls = where(look_up(self._labelled(lambda each: each.role == Role.PROGRAM), label))
        run, first = group(ops.value, look_up(function, look_up(label, ops.event)))
        run_start = np.full(len(first), np.iinfo(np.int64).max)
        for part in blocks(len(run)):
            np.minimum.at(run_start, run[part], self._start.take(ops.event[part]))
        call_of_run = no_links(len(first))
        for code, runs in members(function[label[ops.event[first]]]):
            own = self._outermost(calls[function[label[calls]] == code])
            runs = runs[np.argsort(run_start[runs], kind="stable")]
            # The first runs can have been called before the capture began.
            too_early = np.searchsorted(run_start[runs], self._start[own]) - np.arange(len(own))
            runs = runs[too_early.max(initial=0) :][: len(own)]
            call_of_run[runs] = own[: len(runs)]
        self._cause[ops.event] = look_up(call_of_run, run)

    def _markers(self) -> dict[int, int]:
        numbered = self._gathered.stat("step_num")
        numbered = _where(numbered, np.isin(self._line[numbered.event], (Line.THREAD, Line.STEPS)))
        markers = dict(zip(numbered.event.tolist(), numbered.value.tolist(), strict=True))
        on_devices = np.flatnonzero(self._line == Line.STEPS.value)
        for _, positions in members(self._timeline.track[on_devices]):
            for count, event in enumerate(on_devices[positions].tolist()):
                name = self._timeline.labels[self._timeline.label[event]].name
                found = re.search(r"(?:^| )(\d{1,15})$", name)
                markers.setdefault(event, int(found[1]) if found else count)
        return markers

    def _charge_once_per_execution(self) -> None:
        """An instruction can run several kernels. Its longest one keeps the costs."""
        timeline = self._timeline
        labels = timeline.labels
        if not any(label.role == Role.KERNEL and label.costs for label in labels):
            return
        kernels = np.flatnonzero(
            (self._line == Line.STREAM.value) & self._labelled(lambda k: k.program or k.costs)[timeline.label]
        )
        device = np.unique([each.device for each in timeline.tracks], return_inverse=True)[1][timeline.track]
        launched = np.where(
            self._cause[kernels] >= 0, self._start[self._cause[kernels]], self._start[kernels]
        )
        order = np.lexsort((self._start[kernels], timeline.track[kernels], launched, device[kernels]))
        kernels, launched = kernels[order], launched[order]
        label = timeline.label[kernels]
        op = np.unique([f"{each.program}/{each.op}" for each in labels], return_inverse=True)[1][label]
        opens = np.append(True, (op[1:] != op[:-1]) | (np.diff(device[kernels]) != 0))
        # A program of one instruction repeats it: then its first kernel comes again, after a new call.
        is_call = self._labelled(
            lambda each: each.role == Role.PROGRAM or each.name.endswith("ExecuteThunks")
        )
        calls = np.sort(self._start[is_call[timeline.label]])
        called = np.append(True, np.diff(np.searchsorted(calls, launched)) > 0) if len(calls) else True
        opens |= called & (label == label[opens][np.cumsum(opens) - 1])
        # Identical instructions share one kernel, so a CUDA graph can run it twice in a row.
        is_own = self._labelled(lambda each: each.kernel == kernel_name(each.op or ""))
        opens[1:] |= (label[1:] == label[:-1]) & is_own[label[1:]]
        by_length = np.argsort(-timeline.duration_ps[kernels], kind="stable")
        others = np.delete(kernels, by_length[group(np.cumsum(opens)[by_length])[1]])
        codes, position = np.unique(timeline.label[others], return_inverse=True)
        free = [
            labels[code]._replace(costs=tuple((name, 0) for name, _ in labels[code].costs)) for code in codes
        ]
        timeline.label[others] = np.array([self._gathered.labels(each) for each in free], np.int32)[position]


def _where(stat: Sparse, chosen: Mask) -> Sparse:
    return stat if chosen.all() else Sparse(stat.event[chosen], stat.value[chosen])
