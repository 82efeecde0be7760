"""Each run's ops as a matrix: one row per op, one column per step, as the mean over devices."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from profdb.compare.metrics import TIME, Metric
from profdb.model.arrays import distinct, members
from profdb.model.tables import Floats, Ints
from profdb.query.session import Session

# A program's id changes with every compilation.
_IDENTITY = r"regexp_replace(program, '\(-?\d+\)$', ''), op, op_type, kernel, category, layer, phase"
_RUNS_AT_ONCE = 250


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
    devices: int

    def by(self, group_of_item: Ints) -> tuple[Ints, Floats]:
        """The groups that occur, and their rows."""
        groups, row = np.unique(group_of_item[self.items], return_inverse=True)
        sums = np.zeros((len(groups), self.amounts.shape[1]))
        np.add.at(sums, row, self.amounts)
        return groups, sums


class Samples:
    def __init__(
        self, session: Session, metric: Metric, sides: dict[str, str], per_step: bool, by_layer: bool
    ) -> None:
        self._session, self._metric, self._sides, self._per_step = session, metric, sides, per_step
        self._counted = "for_layers" if by_layer else "for_ops"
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
        rows = "(select * replace (coalesce(op, '(unknown)') as op) from stored.op_steps where side = $side)"
        counts = session.dicts(
            """select run, list(step order by step) as steps, list(devices order by step) as devices
            from (select run, step, count(*) as devices from stored.steps where side = $side group by all)
            group by run""",
            side=side,
        )
        by_run = {row["run"]: (np.array(row["steps"]), np.array(row["devices"])) for row in counts}
        for run, items, row, step, amount in self._fetch(session, rows, "step", "self_time_ps", side):
            if run in by_run:
                steps, devices = by_run[run]
                column = np.searchsorted(steps, step).clip(max=len(steps) - 1)
                cells = np.bincount(
                    row * len(steps) + column, amount * (steps[column] == step), len(items) * len(steps)
                )
                yield Sample(run, items, cells.reshape(len(items), -1) / devices, int(devices.max()))

    def _from_totals(self, session: Session, side: str) -> Iterator[Sample]:
        amount = self._metric.column
        # A run can have its times on one side, and its memory or flops only on the other.
        fallback = "true" if self._metric == TIME else "false"
        rows = f"""(select * from op_costs where {self._counted} and {amount} is not null
            and (side = $side or not {fallback})
            qualify side = $side or not bool_or(side = $side) over (partition by run))"""
        found = session.dicts(
            f"""select run, coalesce(any_value(devices), count(distinct (host, device))) as devices,
                any_value(device_steps) as device_steps
            from {rows} left join _divisors using (run, side) group by run""",
            side=side,
        )
        divisors = {row["run"]: row for row in found}
        for run, items, row, _, amounts in self._fetch(session, rows, "0", amount, side):
            devices = divisor = divisors[run]["devices"]
            if self._per_step:
                divisor = divisors[run]["device_steps"] or devices * (session.records[run].summary.steps or 1)
            yield Sample(run, items, np.bincount(row, amounts)[:, None] / divisor, devices)

    def _fetch(
        self, session: Session, rows: str, step: str, amount: str, side: str
    ) -> Iterator[tuple[str, Ints, Ints, Ints, Floats]]:
        """For each run: its items; and for each stored row, the item's position, the step and the amount."""
        for key, *names in session.query(
            f"select distinct hash({_IDENTITY}), {_IDENTITY} from {rows}", {"side": side}
        ).rows:
            if key not in self._codes:
                self._codes[key] = len(self.items)
                self.items.append(Item(names[0], names[1], names[2] or names[1], *names[3:]))
        table = session.query(
            f"""select hash(run), hash({_IDENTITY}), {step}, greatest({amount}, 0)::double from {rows}""",
            {"side": side},
        ).to_arrow()
        run, key, steps, amounts = (column.to_numpy() for column in table.columns)
        names_by_hash = dict(session.query("select hash(run), run from runs").rows)
        item, first = distinct(key)
        item = np.array([self._codes[each] for each in key[first].tolist()], np.int64)[item]
        for its_hash, positions in members(run):
            items, row = np.unique(item[positions], return_inverse=True)
            yield names_by_hash[its_hash], items, row, steps[positions], amounts[positions]
