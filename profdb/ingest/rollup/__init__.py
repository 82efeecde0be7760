"""Turning a reader's profile into stored tables: the same steps for every format."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa

from profdb.ingest.rollup.job import job_tables
from profdb.ingest.rollup.memory.peaks import memory_tables
from profdb.ingest.rollup.ops.fusible_runs import fusible_run_table
from profdb.ingest.rollup.ops.naming import with_names
from profdb.ingest.rollup.ops.op_rows import op_tables
from profdb.ingest.rollup.ops.peak_checks import check_against_peaks
from profdb.ingest.rollup.timeline.attribution import attribute
from profdb.ingest.rollup.timeline.early_starts import count_overlap_once
from profdb.ingest.rollup.timeline.event_rows import event_shards
from profdb.ingest.rollup.timeline.fused_layers import add_fused_layer_flops
from profdb.ingest.rollup.timeline.graphs import join_graphs
from profdb.ingest.rollup.timeline.holes import lost_launches
from profdb.ingest.rollup.timeline.nesting import Events
from profdb.ingest.rollup.timeline.plausibility import mend_durations
from profdb.ingest.rollup.timeline.served_attention import add_attention_flops
from profdb.ingest.rollup.timeline.steps import find_steps
from profdb.ingest.rollup.waiting.collective_rows import collective_table
from profdb.ingest.rollup.waiting.communication import mark_communication
from profdb.ingest.rollup.waiting.device_time import with_time_split
from profdb.ingest.rollup.waiting.line_rows import line_table
from profdb.ingest.rollup.waiting.step_diffs import step_diff_table
from profdb.ingest.rollup.waiting.step_rows import step_table
from profdb.ingest.rollup.waiting.tables import waiting_groups
from profdb.io.source import Source
from profdb.model.problems import HOLES
from profdb.model.profile import Profile
from profdb.model.schema import LATER_TABLES
from profdb.model.serving import kind_in_name
from profdb.model.tables import Tables


@dataclass
class Rollup:
    """Relates the events at once. The tables that follow from that are lazy, so that threads can share them."""

    profile: Profile
    source: Source
    input_pattern: re.Pattern[str]
    step_pattern: re.Pattern[str] | None

    def __post_init__(self) -> None:
        self._events = None
        if (timeline := self.profile.timeline) is not None and len(timeline):
            mend_durations(timeline, self.source)
            count_overlap_once(timeline, self.source)
            self._events = Events(timeline, self.input_pattern)
            join_graphs(self._events, self.source)
            allocators = self.profile.memory.allocators if self.profile.memory else []
            self._events.lost_launches = lost_launches(self._events, allocators, self.source)
            add_attention_flops(self._events)
            add_fused_layer_flops(self._events)
            mark_communication(self._events)
            # XLA's frameworks run a step as one program, and a loop inside that is the model's own.
            seeks_loop = self.profile.framework not in ("jax", "tensorflow")
            with self._events.helpers() as threads:
                steps = threads.submit(find_steps, self._events, self.source, self.step_pattern, seeks_loop)
                places = threads.submit(attribute, self._events, steps.result)
            self._steps, self._places = steps.result(), places.result()
            self._steps.leave_out_incomplete(self._events)
            self._events.release_memory()

    def event_shards(self, first_id: int) -> list[Iterable[pa.Table]]:
        """Lazy batches of `events`, in groups that can be written side by side."""
        if self._events is None or self.profile.is_later:
            return []
        return event_shards(self._events, self._steps, first_id)

    @property
    def is_huge(self) -> bool:
        return self._events is not None and self._events.is_huge

    def table_groups(self) -> Iterator[Tables]:
        """Groups of the other tables, which can be made side by side. No table is in two of them."""
        if not self.profile.is_later:
            return self._all_groups()
        self.profile.memory = None
        # No figure of the run rests on a later window, so a hole in it hinders no verdict.
        self.source.problems = [
            each._replace(code=f"later_{each.code}") if each.code in HOLES else each
            for each in self.source.problems
        ]
        return (
            ((LATER_TABLES[name], table) for name, table in tables if name in LATER_TABLES)
            for tables in self._all_groups()
        )

    def _all_groups(self) -> Iterator[Tables]:
        stated = {name: with_names(name, table) for name, table in self.profile.tables.items()}
        if "job_steps" in stated:
            stated |= job_tables(stated["job_steps"])
        if "device_time" in stated:
            stated["device_time"] = with_time_split(stated["device_time"], stated["op_metrics"])
        derived = (_without(stated, tables) for tables in self._from_timeline())
        # The first group has the ops, which are checked against the stated devices.
        first = self._checked(chain(next(derived, ()), self._with_memory(stated)))
        for tables in chain([first], derived):
            yield ((name, table) for name, table in tables if len(table))

    def _checked(self, tables: Tables) -> Tables:
        checked: dict[str, pa.Table] = {}
        for name, table in tables:
            if name in ("op_metrics", "devices") and len(table):
                checked[name] = table
            yield name, table
        check_against_peaks(checked, self.source)

    def _from_timeline(self) -> Iterator[Tables]:
        if (events := self._events) is None:
            return
        events.release_memory()
        step_rows = step_table(events, self._steps, kind_in_name(self.source.name))
        yield self._work(events, step_rows)
        yield from waiting_groups(events, self._places, self._steps, step_rows)

    def _work(self, events: Events, step_rows: pa.Table) -> Tables:
        context = events, self._places, self._steps
        yield "steps", step_rows
        events.release_memory()
        yield from op_tables(*context)
        events.release_memory()
        yield "fusible_runs", fusible_run_table(*context)
        yield "line_steps", line_table(*context)
        yield "collectives", collective_table(events, self._steps)
        events.release_memory()
        yield "host_op_step_diffs", step_diff_table(events, self._steps, step_rows)
        events.release_memory()

    def _with_memory(self, stated: dict[str, pa.Table]) -> Tables:
        tables = dict(stated)
        if self.profile.memory is not None:
            context = None if self._events is None else (self._events, self._places, self._steps)
            for name, table in memory_tables(self.profile.memory, context).items():
                # A compiler's plan stands beside what the allocators recorded.
                planned = [tables[name]] if name in tables else []
                tables[name] = pa.concat_tables([table, *planned], promote_options="default")
        yield from tables.items()


def _without(stated: dict[str, pa.Table], tables: Tables) -> Tables:
    return ((name, table) for name, table in tables if name not in stated)
