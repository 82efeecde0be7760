"""Stored runs as rows of calls in steps, each the mean over the run's devices."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from profdb.compare.load.calls import KINDS, Call, Unit, call_of
from profdb.compare.load.metrics import MEMORY, TIME, TIME_SHARE, Metric, metric_named
from profdb.model.aliases import Floats, Ints, Mask
from profdb.model.codes import Codes
from profdb.model.errors import ProfdbError
from profdb.query.session import Session

# Earlier readers stored no shapes with the steps.
_FIRST_READER_WITH_STEP_SHAPES = 3
_NO_STEP = -(2**62)
_STEPS = f"""
    select run, coalesce(step, {_NO_STEP}), devices, kind, served_tokens, coalesce(is_served, false),
        length_ps, busy_ps, communication_ps, input_ps, compile_ps
    from _compared_steps where side = $side order by all
"""
_CALL = """
    is_instruction, op, op_type, category, layer, phase, source_line, shapes, dtypes, grid, kernel, number_type,
    is_replayed, recomputed
"""
_AMOUNTS = f"""
    select hash(run), hash({_CALL}), coalesce(step, {_NO_STEP}),
        greatest(sum(amount), 0), coalesce(sum(calls), 0), coalesce(sum(cost), 0)
    from {{calls}} where side = $side group by all
"""
_NAMES = f"""
    select * replace (listed_layer(layer, phase) as layer)
    from (select distinct hash({_CALL}) as key, {_CALL} from {{calls}} where side = $side and list_contains($runs, run))
"""
# A run can have its times on one side, and its memory or flops only on the other.
_CHOOSE_TOTALS = """
    create or replace temp table chosen as
    select * replace ($side as side), side as own_side from _total_calls
    where metric = $metric and if($by_layer, for_layers, for_ops) and (side = $side or $metric <> 'time')
    qualify own_side = $side or not bool_or(own_side = $side) over (partition by run)
"""
_DIVISORS = """
    select chosen.run, coalesce(any_value(devices), count(distinct (host, device))), any_value(device_steps)
    from chosen left join _divisors as d on (d.run, d.side) = (chosen.run, own_side) group by all
"""


class Step(NamedTuple):
    """The times are None where the capture does not tell."""

    kind: str | None = None
    served_tokens: int | None = None
    is_served: bool = False
    length_ps: float | None = None
    busy_ps: float | None = None
    communication_ps: float | None = None
    input_ps: float | None = None
    compile_ps: float | None = None


class Rows(NamedTuple):
    """Parallel columns. `call` is a code of `Loader.calls`, and `step` a position in the run's steps."""

    call: Ints
    step: Ints
    amount: Floats
    calls: Floats
    # Flops, else bytes; zero if unknown.
    cost: Floats


class Traits(NamedTuple):
    """One value for each code of `Loader.calls`."""

    # A code of `Loader.units`.
    unit: Ints
    # A position in `KINDS`.
    kind: Ints
    # Whether only its kernel's grid tells its size.
    is_sized_by_grid: Mask


@dataclass
class Run:
    name: str
    steps: list[Step]
    rows: Rows
    devices: int
    captured_steps: int
    # False for totals of a capture whose number of steps is unknown.
    is_per_step: bool = True

    def in_total(self) -> "Run":
        """For a comparison with a capture whose number of steps is unknown."""
        steps = self.captured_steps / len(self.steps)
        rows = Rows(
            self.rows.call, np.zeros_like(self.rows.step), *(column * steps for column in self.rows[2:])
        )
        return Run(self.name, [Step()], rows, self.devices, 1, False)


class Loader:
    """Gives the calls of all its runs the same codes, and reads each run once."""

    def __init__(self, session: Session, metric: Metric, by_layer: bool = True) -> None:
        """`by_layer` matters for a summary that has other rows for its layers than for its ops."""
        self.session, self.metric, self._by_layer = session, metric, by_layer
        self.calls: Codes[Call] = Codes()
        self.units: Codes[Unit] = Codes()
        self._traits = Traits(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.bool_))
        self._code_of_key: dict[int, int] = {}
        self._runs: dict[tuple[str, str], Run] = {}

    def traits(self) -> Traits:
        if new := self.calls.items[len(self._traits.unit) :]:
            unit, kind, is_sized_by_grid = self._traits
            self._traits = Traits(
                np.append(unit, [self.units(call.unit) for call in new]),
                np.append(kind, [KINDS.index(call.kind) for call in new]),
                np.append(is_sized_by_grid, [bool(call.grid and not call.shapes) for call in new]),
            )
        return self._traits

    def side_of(self, runs: list[str]) -> str:
        return "host" if any(self.session.records[run].summary.side == "host" for run in runs) else "device"

    def runs(self, names: list[str], side: str) -> dict[str, Run]:
        """A run that has no amounts of the metric is left out."""
        unread = [name for name in dict.fromkeys(names) if (name, side) not in self._runs]
        self._runs |= {(run.name, side): run for run in self.read(unread, side)}
        return {name: self._runs[name, side] for name in names if (name, side) in self._runs}

    def forget(self, names: list[str]) -> None:
        gone = set(names)
        self._runs = {key: run for key, run in self._runs.items() if run.name not in gone}

    def read(self, names: list[str], side: str) -> Iterator[Run]:
        """The same, in no particular order, and without keeping them."""
        by_view, rest = defaultdict(list), dict.fromkeys(names)
        for name in names:
            record = self.session.records[name]
            if self.metric == TIME and "op_steps" in record.files:
                is_current = record.origin.reader_version >= _FIRST_READER_WITH_STEP_SHAPES
                by_view["_step_calls" if is_current else "_format_1_step_calls"].append(name)
        for view, own in by_view.items():
            for run in self._by_step(self.session.over(own), view, side):
                del rest[run.name]
                yield run
        if rest:
            yield from self._in_total(self.session.over(rest), side)

    def _by_step(self, session: Session, view: str, side: str) -> Iterator[Run]:
        steps_of_run = defaultdict(list)
        for run, *step in session.rows(_STEPS, side=side):
            steps_of_run[run].append(step)
        for name, rows in self._rows(session, view, side):
            if steps := steps_of_run.get(name):
                numbers, devices = np.array([step[:2] for step in steps]).T
                position = numbers.searchsorted(rows.step).clip(max=len(numbers) - 1)
                is_counted = numbers[position] == rows.step
                position = position[is_counted]
                amounts = [column[is_counted] / devices[position] for column in rows[2:]]
                if amounts[0].any():
                    counted = Rows(rows.call[is_counted], position, *amounts)
                    yield Run(
                        name,
                        [Step(*step[2:]) for step in steps],
                        counted,
                        int(devices.max()),
                        session.records[name].summary.steps or 1,
                    )

    def _in_total(self, session: Session, side: str) -> Iterator[Run]:
        session.rows(_CHOOSE_TOTALS, metric=self.metric.name, by_layer=self._by_layer, side=side)
        divisors = {run: counts for run, *counts in session.rows(_DIVISORS)}
        for name, rows in self._rows(session, "chosen", side):
            record, (devices, device_steps) = session.records[name], divisors[name]
            divisor = device_steps or devices * (record.summary.steps or 1)
            means = Rows(rows.call, np.zeros_like(rows.call), *(column / divisor for column in rows[2:]))
            if means.amount.any():
                is_per_step = bool(record.summary.steps) or "op_steps" in record.files
                yield Run(
                    name,
                    [Step(length_ps=record.summary.step_time_ps)],
                    means,
                    devices,
                    record.summary.steps or 1,
                    is_per_step,
                )

    def _rows(self, session: Session, view: str, side: str) -> Iterator[tuple[str, Rows]]:
        run, key, *columns = session.arrays(_AMOUNTS.format(calls=view), side=side)
        names: dict[Any, str] = dict(session.rows("select hash(run), run from stored.runs"))
        # With counts, numpy sorts, which is many times faster than its hashing.
        keys = np.unique_counts(key).values
        position = keys.searchsorted(key)
        # Most runs repeat the calls of another, so a few have all the names.
        run_with = np.zeros(len(keys), run.dtype)
        run_with[position] = run
        is_new = [each not in self._code_of_key for each in keys.tolist()]
        if naming := [names[each] for each in set(run_with[is_new].tolist())]:
            rows = session.dicts(_NAMES.format(calls=view) + "order by key", side=side, runs=naming)
            self._code_of_key |= {row["key"]: self.calls(call_of(row, self.metric == TIME)) for row in rows}
        call = np.array([self._code_of_key[each] for each in keys.tolist()], np.int64)[position]
        order = np.argsort(run, kind="stable")
        for own in filter(len, np.split(order, np.flatnonzero(np.diff(run[order])) + 1)):
            yield names[int(run[own[0]])], Rows(call[own], *(column[own] for column in columns))


def loader_for(session: Session, metric_name: str | None, by_layer: bool = True) -> Loader:
    """With all the session's runs read. Without a metric, it has the first that they all have."""
    metrics = [metric_named(metric_name)] if metric_name else [TIME, MEMORY]
    if TIME in metrics:
        metrics.insert(1, TIME_SHARE)
    names, lacking, some_are_timed = list(session.records), [], False
    for metric in metrics:
        # With one run timed and another not, comparing memory would answer another question.
        if metric == MEMORY and some_are_timed:
            break
        loader = Loader(session, metric, by_layer)
        found = loader.runs(names, side := loader.side_of(names))
        if len(found) == len(names):
            return loader
        lacking.append(next(name for name in names if name not in found))
        some_are_timed |= metric == TIME and bool(found)
    has_both_sides = len({record.summary.side for record in session.records.values()} - {None}) > 1
    where = f" on the {side} side" if has_both_sides else ""
    raise ProfdbError(
        f"Run {lacking[0]} has no {metrics[0].name} by op{where} to compare. {metrics[0].advice}"
    )
