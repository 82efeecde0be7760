"""Each run's ops as a matrix: one row per op, one column per step, as the mean over devices."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from profdb.compare.metrics import TIME, Metric
from profdb.model.aliases import Floats, Ints
from profdb.query.session import Session

_RUNS_AT_ONCE = 250

_HASHES = "select hash(run), run from unnest($runs::varchar[]) as names(run)"
_STEPS = """
    select run, list(step order by step) as steps, list(devices order by step) as devices
    from (select run, step, count(*) as devices from stored.steps where side = $side group by all)
    group by run
"""
_STEP_ITEMS = """
    select distinct item, program, op, coalesce(op_type, op), kernel, category, layer, phase
    from _step_amounts where side = $side and list_contains($runs, run)
"""
_STEP_AMOUNTS = """
    select hash(run), item, step, greatest(self_time_ps, 0)::double, occurrences::double
    from _step_amounts where side = $side
"""
# A run can have its times on one side, and its memory or flops only on the other.
_CHOOSE_TOTALS = """
    create temp table chosen as
    select * from _total_amounts
    where metric = $metric and if($by_layer, for_layers, for_ops) and (side = $side or $metric <> 'time')
    qualify side = $side or not bool_or(side = $side) over (partition by run)
"""
_DIVISORS = """
    select run, coalesce(any_value(devices), count(distinct (host, device))), any_value(device_steps)
    from chosen left join _divisors using (run, side) group by run
"""
_TOTAL_ITEMS = """
    select distinct item, program, op, op_type, kernel, category, layer, phase
    from chosen where list_contains($runs, run)
"""
_TOTAL_AMOUNTS = (
    "select hash(run), item, 0, greatest(amount, 0)::double, coalesce(occurrences, 0)::double from chosen"
)


class Item(NamedTuple):
    program: str | None
    op: str
    op_type: str
    kernel: str | None
    category: str | None
    layer: str | None
    phase: str | None


class Sample(NamedTuple):
    run: str
    # Positions in `Samples.items`, for the rows of `amounts`.
    items: Ints
    # One column where the steps are not told apart.
    amounts: Floats
    # How often each item runs in a step.
    calls: Floats
    devices: int

    def by(self, group_of_item: Ints) -> tuple[Ints, Floats]:
        """The groups that occur, and their rows."""
        groups, row = _occurring(group_of_item[self.items])
        return groups, self._sums(row, len(groups))

    def dense(self, group_of_item: Ints, length: int) -> Floats:
        """A row for every group."""
        return self._sums(group_of_item[self.items], length)

    def _sums(self, rows: Ints, length: int) -> Floats:
        steps = self.amounts.shape[1]
        cells = np.bincount(
            (rows[:, None] * steps + np.arange(steps)).ravel(), self.amounts.ravel(), length * steps
        )
        return cells.reshape(length, steps).astype(np.float64)


def _occurring(codes: Ints) -> tuple[Ints, Ints]:
    """The codes that occur, and each one's position among them. Counting is quicker than sorting."""
    occurs = np.bincount(codes) > 0
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[codes]


class _Rows(NamedTuple):
    """One run's stored rows. `row` is a position in `items`."""

    run: str
    items: Ints
    row: Ints
    step: Ints
    amount: Floats
    calls: Floats


class Samples:
    def __init__(
        self, session: Session, metric: Metric, sides: dict[str, str], per_step: bool, by_layer: bool
    ) -> None:
        self._session, self._metric, self._sides = session, metric, sides
        self._per_step, self._by_layer = per_step, by_layer
        self._codes: dict[int, int] = {}
        self.items: list[Item] = []

    def __iter__(self) -> Iterator[Sample]:
        """In no particular order. A run that has no such amounts is left out."""
        for side in sorted(set(self._sides.values())):
            runs = [run for run, its_side in self._sides.items() if its_side == side]
            for first in range(0, len(runs), _RUNS_AT_ONCE):
                yield from self._of(runs[first : first + _RUNS_AT_ONCE], side)

    def _of(self, runs: list[str], side: str) -> Iterator[Sample]:
        rest = dict.fromkeys(runs)
        stepped = [run for run in runs if "op_steps" in self._session.records[run].files]
        if stepped and self._metric == TIME and self._per_step:
            for sample in self._from_steps(self._session.narrowed(stepped), side):
                del rest[sample.run]
                yield sample
        if rest:
            yield from self._from_totals(self._session.narrowed(list(rest)), side)

    def _from_steps(self, session: Session, side: str) -> Iterator[Sample]:
        by_run = {row["run"]: row for row in session.dicts(_STEPS, side=side)}
        for rows in self._fetch(session, _STEP_ITEMS, _STEP_AMOUNTS, {"side": side}):
            if rows.run in by_run:
                steps, devices = (np.array(by_run[rows.run][name]) for name in ("steps", "devices"))
                column = np.searchsorted(steps, rows.step).clip(max=len(steps) - 1)
                amount = rows.amount * (steps[column] == rows.step)
                cells = np.bincount(rows.row * len(steps) + column, amount, len(rows.items) * len(steps))
                amounts, calls = cells.reshape(len(rows.items), -1), np.bincount(rows.row, rows.calls)
                yield Sample(
                    rows.run, rows.items, amounts / devices, calls / devices.sum(), int(devices.max())
                )

    def _from_totals(self, session: Session, side: str) -> Iterator[Sample]:
        session.rows(_CHOOSE_TOTALS, metric=self._metric.name, by_layer=self._by_layer, side=side)
        divisors = {run: counts for run, *counts in session.rows(_DIVISORS)}
        for rows in self._fetch(session, _TOTAL_ITEMS, _TOTAL_AMOUNTS, {}):
            devices, device_steps = divisors[rows.run]
            divisor = devices
            if self._per_step:
                divisor = device_steps or devices * (session.records[rows.run].summary.steps or 1)
            amounts, calls = (np.bincount(rows.row, each) / divisor for each in (rows.amount, rows.calls))
            yield Sample(rows.run, rows.items, amounts[:, None], calls, devices)

    def _fetch(self, session: Session, names: str, amounts: str, params: dict[str, Any]) -> Iterator[_Rows]:
        run, key, *values = session.arrays(amounts, **params)
        names_by_hash = dict(session.rows(_HASHES, runs=list(session.records)))
        # With counts, numpy sorts, which is many times faster than its hashing.
        keys = np.unique_counts(key).values
        item = keys.searchsorted(key)
        # Most runs repeat the ops of an earlier one, so a few have all the names.
        run_with = np.zeros(len(keys), run.dtype)
        run_with[item] = run
        is_new = [each not in self._codes for each in keys.tolist()]
        if naming := [names_by_hash[each] for each in np.unique(run_with[is_new]).tolist()]:
            for its_key, *identity in session.rows(names, runs=naming, **params):
                if its_key not in self._codes:
                    self._codes[its_key] = len(self.items)
                    self.items.append(Item(*identity))
        item = np.array([self._codes[each] for each in keys.tolist()], np.int64)[item]
        order = np.argsort(run, kind="stable")
        for positions in filter(len, np.split(order, np.flatnonzero(np.diff(run[order])) + 1)):
            items, row = _occurring(item[positions])
            name = names_by_hash[int(run[positions[0]])]
            yield _Rows(name, items, row, *(each[positions] for each in values))
