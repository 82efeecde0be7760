"""A candidate beside its baseline, as a list of causes that add up to the change. Every command shows one of these."""

from functools import cached_property

from profdb.compare.causes.cause import DRIFT, REST, Cause
from profdb.compare.causes.changed_work import work_causes
from profdb.compare.causes.graph_breaks import with_graph_breaks
from profdb.compare.causes.graphs import credit_graphs
from profdb.compare.causes.idle_places import explain_idle
from profdb.compare.causes.memory import Peak, line_of_growth, memory_cause, peaks_of
from profdb.compare.causes.names import BETWEEN_OPS, EVERYTHING
from profdb.compare.causes.overlap import overlap_causes
from profdb.compare.causes.speed import speed_causes
from profdb.compare.causes.wait_lines import at_their_lines
from profdb.compare.causes.waiting import wait_causes
from profdb.compare.gate.comparable import why_incomparable
from profdb.compare.gate.verdict import UNKNOWN, Verdict, verdict_of
from profdb.compare.load.calls import OVERLAP
from profdb.compare.load.idle_lines import IdleLines, idle_lines_of
from profdb.compare.load.runs import Loader
from profdb.compare.load.setup import setups_of
from profdb.compare.thresholds import (
    NAMING_PART,
    Thresholds,
)
from profdb.compare.timing.timed import Timed
from profdb.compare.timing.wait_table import WaitTable
from profdb.compare.work.alignment import renamed
from profdb.compare.work.changed import ChangedWork
from profdb.compare.work.paired import Paired
from profdb.model.aliases import Row


class Comparison:
    """Each side's runs are oldest first. Amounts are per step and device, and `net` ones at the baseline's speed."""

    def __init__(self, loader: Loader, base: list[str], new: list[str], thresholds: Thresholds) -> None:
        self.loader, self.metric, self.thresholds = loader, loader.metric, thresholds
        self.base_runs, self.new_runs = base, new
        self._paired = paired = Paired(loader, base, new)
        self.base, self.new, self.pairing, self.lines = paired.base, paired.new, paired.pairing, paired.lines
        self.side, self.mix, self.is_per_step = paired.side, paired.mix, paired.is_per_step
        self._setups = setups_of(
            loader.session, base[-1], new[-1], self.base.is_compiled and self.new.is_compiled
        )
        self._timed = timed = Timed(paired, thresholds, is_one_hardware=not self._setups.devices)
        self.drift = timed.speeds.drift
        self.work = ChangedWork(self.base, self.new, self.pairing, timed.levels, timed.scatter)
        named = self._causes_of_time() if paired.is_timed else speed_causes(paired, timed)
        self.causes = list(map(self._with_line, self._with_the_rest(named)))

    @cached_property
    def obstacle(self) -> str | None:
        """Why no verdict on these runs would mean anything."""
        return why_incomparable(self.loader, self.base, self.new, self.base_runs, self.mix is not None)

    @cached_property
    def verdict(self) -> Verdict:
        verdict = verdict_of(self.causes, self.work.usual_whole, self.side, self.thresholds)
        if verdict.samples == 1:
            # It is judged against a step without stalls, and told against the step as measured.
            verdict = verdict._replace(change=verdict.net / max(self.base.whole, self.work.usual_whole))
        return verdict._replace(word=UNKNOWN) if self.obstacle else verdict

    @cached_property
    def summaries(self) -> dict[str, Row]:
        """By run: its row of `run_summaries`."""
        return {row["run"]: row for row in self.loader.session.dicts("select * from run_summaries")}

    @cached_property
    def peaks(self) -> dict[str, Peak]:
        return peaks_of(self.loader.session.over([*self.base_runs, *self.new_runs]))

    @cached_property
    def memory(self) -> Cause | None:
        if self.metric.unit == "flops":
            return None
        session, base, new = self.loader.session, self.base.runs, self.new.runs
        cause = memory_cause(session, self.peaks, base, new, self.thresholds, self._timed.is_ragged)
        if cause and self.lines and not cause.source_line:
            cause.source_line = line_of_growth(session, self.base_runs[-1], new[-1], self.lines, cause.net)
        return cause and self._with_line(cause)

    @cached_property
    def idle_lines(self) -> tuple[IdleLines, IdleLines] | None:
        """Of each side's latest run, if both are recordings."""
        session, base, new = self.loader.session, self.base_runs[-1], self.new_runs[-1]
        if not (
            self._paired.is_timed and all("line_steps" in session.records[run].files for run in (base, new))
        ):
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
        return renamed(layer, self._paired.layer_names)

    def _causes_of_time(self) -> list[Cause]:
        session, work = self.loader.session, self.work
        causes = work_causes(work, self.side, self.thresholds, self._setups)
        if not self._setups.devices:
            causes += speed_causes(self._paired, self._timed)
        table = WaitTable(self._paired, self._timed.drifts)
        waits = wait_causes(table, work, self.side, self.thresholds)
        waits += overlap_causes(table.of(OVERLAP), work, causes, self.side, self.thresholds)
        for idle in [cause for cause in waits if cause.name == BETWEEN_OPS]:
            if credit_graphs(causes, idle, work):
                waits.remove(idle)
            else:
                explain_idle(session, self.base.runs, self.new.runs, self.side, idle)
        if waits and self.idle_lines:
            least_ps = self.thresholds.min_effect * work.usual_whole
            waits = at_their_lines(waits, self.idle_lines, self.lines, least_ps)
        base, new, is_switched = self.base_runs[-1], self.new_runs[-1], self.work.is_compiled_on_one_side
        return with_graph_breaks(causes + waits, session, base, new, self.lines, is_switched)

    def _with_the_rest(self, causes: list[Cause]) -> list[Cause]:
        """The confirmed causes come first, and each sort by size. What has a place comes before everything alike."""
        for cause in causes:
            cause.net = self.metric.number(cause.net)
        causes.sort(
            key=lambda cause: (not cause.is_confirmed, cause.name == EVERYTHING, -abs(cause.net), cause.name)
        )
        drifted = (
            0 if self._timed.speeds.is_everything_real else round(self._timed.drifting * (self.drift - 1))
        )
        if abs(drifted) > NAMING_PART * self.thresholds.min_share * self.base.whole:
            causes.append(
                Cause(DRIFT, DRIFT, "the speed of what did not change, as on another machine", drifted)
            )
        left = (
            self.metric.number(self.new.whole)
            - self.metric.number(self.base.whole)
            - sum(cause.net for cause in causes)
        )
        return causes + [Cause(REST, "the rest", "too small or too noisy to name", left)] * bool(
            round(left) if self.metric.unit != "share" else left
        )
