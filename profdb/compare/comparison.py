"""A candidate beside its baseline, as a list of causes that add up to the change. Every command shows one of these."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from profdb.compare.causes.cause import DRIFT, GRAPHS, REST, Cause
from profdb.compare.causes.changed_work import work_causes
from profdb.compare.causes.graph_breaks import with_graph_breaks
from profdb.compare.causes.idle_places import explain_idle
from profdb.compare.causes.memory import Peak, line_of_growth, memory_cause, peaks_of
from profdb.compare.causes.names import BETWEEN_OPS
from profdb.compare.causes.speed import everything_cause, speed_cause
from profdb.compare.causes.wait_lines import at_their_lines
from profdb.compare.causes.waiting import Waiting
from profdb.compare.gate.comparable import why_incomparable
from profdb.compare.gate.verdict import UNKNOWN, Verdict, verdict_of
from profdb.compare.load.calls import OVERLAP, Call, Kind
from profdb.compare.load.idle_lines import IdleLines, idle_lines_of
from profdb.compare.load.metrics import TIME
from profdb.compare.load.mix import is_served, own_mix, shared_mix
from profdb.compare.load.outliers import level_of
from profdb.compare.load.runs import Loader
from profdb.compare.load.samples import Sample, sample_of
from profdb.compare.load.setup import setups_of
from profdb.compare.thresholds import (
    NAMING_PART,
    NOTABLE,
    PART_SPREAD,
    UNCHANGED_TO_MEASURE_DRIFT,
    WHOLE_SPREAD,
    Thresholds,
)
from profdb.compare.timing.drift import slowness
from profdb.compare.timing.speed import judge_speeds
from profdb.compare.timing.unchanged import Unchanged
from profdb.compare.timing.waiting import has_enough_runs
from profdb.compare.work.alignment import layer_names, renamed
from profdb.compare.work.changed import ChangedWork
from profdb.compare.work.lines import LinePairs
from profdb.compare.work.pairing import Pairing
from profdb.compare.work.sides import Side, sides_of
from profdb.model.aliases import Floats


class Comparison:
    """Each side's runs are oldest first. Amounts are per step and device, and `net` ones at the baseline's speed."""

    def __init__(self, loader: Loader, base: list[str], new: list[str], thresholds: Thresholds) -> None:
        self.loader, self.metric, self.thresholds = loader, loader.metric, thresholds
        self.base_runs, self.new_runs, self.side = base, new, loader.side_of([*base, *new])
        self._is_timed = self.metric == TIME
        self.lines = LinePairs(loader.session, base[-1], new[-1])
        self._pair()
        is_compiled = [any(part.call.is_generated for part in side.parts) for side in (self.base, self.new)]
        self._setups = setups_of(loader.session, base[-1], new[-1], all(is_compiled))
        self._time()
        causes = self._named_causes()
        if self._is_timed:
            is_switched = is_compiled[0] != is_compiled[1]
            causes = with_graph_breaks(causes, loader.session, base[-1], new[-1], self.lines, is_switched)
        self.causes = list(map(self._with_line, self._with_the_rest(causes)))

    @cached_property
    def obstacle(self) -> str | None:
        """Why no verdict on these runs would mean anything."""
        return why_incomparable(self.loader, self.base, self.new, self.base_runs, self.mix is not None)

    @cached_property
    def verdict(self) -> Verdict:
        verdict = verdict_of(self.causes, self.work.usual_whole, self.side, self.thresholds)
        return verdict._replace(word=UNKNOWN) if self.obstacle else verdict

    @cached_property
    def peaks(self) -> dict[str, Peak]:
        return peaks_of(self.loader.session.narrowed(list({*self.base_runs, *self.new_runs})))

    @cached_property
    def memory(self) -> Cause | None:
        if self.metric.unit == "flops":
            return None
        session, base, new = self.loader.session, self.base.runs, self.new.runs
        cause = memory_cause(session, self.peaks, base, new, self.thresholds, self._is_ragged)
        if cause and self.lines and not cause.source_line:
            cause.source_line = line_of_growth(session, self.base_runs[-1], new[-1], self.lines, cause.net)
        return cause and self._with_line(cause)

    @cached_property
    def idle_lines(self) -> tuple[IdleLines, IdleLines] | None:
        """Of each side's latest run, if both are recordings."""
        session, base, new = self.loader.session, self.base_runs[-1], self.new_runs[-1]
        if not (self._is_timed and all("line_steps" in session.records[run].files for run in (base, new))):
            return None
        found = idle_lines_of(session, base, self.lines.key), idle_lines_of(session, new)
        return found if all(found) else None

    def _with_line(self, cause: Cause) -> Cause:
        if cause.source_line:
            cause.line = self.lines.line(cause.source_line)
            cause.source_line = cause.line.source_line
        return cause

    def candidates_name_for(self, layer: str) -> str:
        """Of one of the baseline's layers. Causes use these names for both sides."""
        return renamed(layer, self._names)

    def _pair(self) -> None:
        runs = self.loader.runs([*self.base_runs, *self.new_runs], self.side)
        latest = [runs[self.base_runs[-1]], runs[self.new_runs[-1]]]
        self.is_per_step = all(run.is_per_step for run in runs.values())
        self.mix = shared_mix(latest[0], latest)

        def samples(names: list[str]) -> list[Sample]:
            own = [runs[name] if self.is_per_step else runs[name].in_total() for name in names]
            if self.mix is None or not self.is_per_step:
                return [sample_of(self.loader, run, own_mix(run)) for run in own]
            return [
                sample_of(self.loader, run, self.mix)
                for run in own
                if self.mix.weights.keys() <= own_mix(run).weights.keys()
            ]

        base, self.new = sides_of(
            self.loader.calls.items,
            samples(self.base_runs),
            samples(self.new_runs),
            any(map(is_served, latest)),
        )
        self._names = layer_names(base, self.new)
        parts = base.parts
        if self._names or self.lines:
            parts = [part._replace(call=self._as_in_candidate(part.call)) for part in parts]
        self.base = replace(base, parts=parts)
        self.pairing = Pairing(self.base, self.new, self._is_timed)

    def _as_in_candidate(self, call: Call) -> Call:
        return call._replace(
            layer=renamed(call.layer, self._names), source_line=self.lines.key(call.source_line)
        )

    def _time(self) -> None:
        self._unchanged = unchanged = Unchanged(self.base, self.new, self.pairing, self._is_timed)
        has_drift = (
            self._is_timed
            and not self._setups.devices
            and unchanged.share >= UNCHANGED_TO_MEASURE_DRIFT[self.side]
        )
        by_step, noise = unchanged.by_step(self.loader.units.items), self.side if self._is_timed else "exact"
        self._speeds = judge_speeds(
            unchanged.units,
            unchanged.base,
            unchanged.new,
            by_step,
            self.base.whole,
            noise,
            self.thresholds,
            has_drift,
        )
        self.drift = self._speeds.drift
        levels = (
            self._level(self.base, self._speeds.base_drifts),
            self._level(self.new, self._speeds.new_drifts),
        )
        # Without a drift to take out, all of a run's spread is in each op's time.
        spread = max(WHOLE_SPREAD[noise], float(np.log([sample.whole for sample in self.base.samples]).std()))
        scatter = max(self._speeds.scatter, PART_SPREAD[noise]) if self.drift != 1 else spread
        self.work = ChangedWork(
            self.base, self.new, self.pairing, levels, scatter if self.side == "host" else 0
        )

    def _level(self, side: Side, drifts: Floats) -> Floats:
        """By part: its usual amount at the baseline's speed."""
        return level_of(
            side.usual / np.array([slowness(part.call.unit, self.side, drifts) for part in side.parts]).T
        )

    @property
    def _is_ragged(self) -> bool:
        ragged, fixed = self.work.time_of(lambda call: call.is_ragged), self.work.time_of(lambda call: True)
        return ragged[1] > NOTABLE * fixed[1]

    def _named_causes(self) -> list[Cause]:
        causes = work_causes(self.work, self.side, self.thresholds, self._setups) if self._is_timed else []
        if not (self._setups.devices and self._is_timed):
            causes += self._speed_causes()
        if self._is_timed:
            drifts = self._speeds.base_drifts, self._speeds.new_drifts
            waits = Waiting(
                self.work,
                self.loader.units.items,
                self._names,
                drifts,
                self.side,
                self.thresholds,
            ).causes()
            waits = [cause for cause in waits if cause.name != BETWEEN_OPS or self._explain(cause, causes)]
            if waits and self.idle_lines:
                least_ps = self.thresholds.min_effect * self.work.usual_whole
                waits = at_their_lines(waits, self.idle_lines, self.lines, least_ps)
            causes += waits
        return causes

    def _speed_causes(self) -> list[Cause]:
        is_steady = not self._is_timed or (self.side == "device" and not self._is_ragged)
        has_runs = has_enough_runs(len(self.base.samples), len(self.new.samples))
        calls = self._unchanged.calls_by_unit(self.work.levels) if self._speeds.moved else {}
        causes = [
            speed_cause(
                moved,
                [call for unit in moved.group.units for call in calls[unit]],
                self.metric,
                is_steady,
                has_runs,
            )
            for moved in self._speeds.moved
        ]
        if self._speeds.is_everything_real:
            causes.append(everything_cause(self._drifting_amount(), self.drift, is_steady or has_runs))
        return causes

    def _explain(self, idle: Cause, causes: list[Cause]) -> bool:
        """Whether the change in idle time stays a cause of its own. Graphs are there to save it."""
        graphs = next((cause for cause in causes if cause.kind == GRAPHS), None)
        before, after = self.work.launches_of(lambda call: not call.is_replayed)
        if graphs and idle.is_confirmed and (after > before) == (idle.net > 0):
            graphs.net, graphs.base, graphs.is_confirmed = (
                graphs.net + idle.net,
                graphs.base + idle.base,
                True,
            )
            graphs.shares += idle.shares
            return False
        explain_idle(self.loader.session, self.base.runs, self.new.runs, self.side, idle)
        return True

    def _drifting_amount(self) -> float:
        """The part of the candidate's step that follows the drift, at the baseline's speed."""
        work = [-1 if part.call == OVERLAP else part.call.kind == Kind.COMPUTE for part in self.new.parts]
        python = [self.side == "host" and part.call.kind == Kind.PYTHON for part in self.base.parts]
        return float(self.work.levels[1] @ work + self.work.levels[0] @ python)

    def _with_the_rest(self, causes: list[Cause]) -> list[Cause]:
        """The confirmed causes come first, and each sort by size."""
        for cause in causes:
            cause.net = self.metric.number(cause.net)
        causes.sort(key=lambda cause: (not cause.is_confirmed, -abs(cause.net), cause.name))
        drifted = 0 if self._speeds.is_everything_real else round(self._drifting_amount() * (self.drift - 1))
        if abs(drifted) > NAMING_PART * self.thresholds.min_share * self.base.whole:
            causes.append(
                Cause(DRIFT, DRIFT, "the speed of what did not change, as on another machine", drifted)
            )
        left = (
            self.metric.number(self.new.whole)
            - self.metric.number(self.base.whole)
            - sum(cause.net for cause in causes)
        )
        return causes + [Cause(REST, "the rest", "too small or too noisy to name", left)] * bool(left)
