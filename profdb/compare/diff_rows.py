"""The rows of a diff: each layer, op, kernel or shape on both sides, and whether it really changed."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from profdb.compare import robust
from profdb.compare.comparison import Comparison
from profdb.compare.drift import Drift, DriftGauge
from profdb.compare.kinds import SIZE
from profdb.compare.metrics import TIME
from profdb.compare.naming import Groups, Unit, grouped, named, unit_of
from profdb.compare.noise import Noise, Spread, least_change
from profdb.compare.shapes import shape_amounts
from profdb.compare.thresholds import Thresholds
from profdb.compare.work.edits import Edit
from profdb.compare.work.wording import explained
from profdb.model.aliases import Floats, Row
from profdb.model.errors import ProfdbError
from profdb.model.layers import levels
from profdb.query.session import Session

# For each row, since a diff fails no build.
_FALSE_ALARM_RATE = 0.015
# A row sums many ops, and the scatter around the drift is that of two runs together.
_ROW_SCATTER = 0.5


class _Side(NamedTuple):
    """One row per run, and one column per group."""

    mean: Floats
    # With the run's drift taken out.
    steady: Floats
    error: Floats


class DiffRows:
    def __init__(
        self,
        session: Session,
        comparison: Comparison,
        new: list[str],
        has_drift: bool,
        thresholds: Thresholds,
    ) -> None:
        self._session, self._comparison, self._thresholds = session, comparison, thresholds
        self._sides = comparison.baseline, new
        self._drifts = {run: (Drift(), Drift()) for run in session.records}
        if has_drift and comparison.compared.metric == TIME:
            amounts = {
                run: robust.steady(comparison.by_step(run)).mean(axis=1) * comparison.at_equal_size(run)
                for run in session.records
            }
            gauge = DriftGauge(
                comparison.units.items, np.median([amounts[run] for run in self._sides[0]], axis=0)
            )
            # Changed work would vote for a drift.
            priced = comparison.priced(comparison.work_causes) * comparison.work.drift.factor
            for run, own in amounts.items():
                rest = np.maximum(own - priced * (run not in comparison.baseline), 0)
                self._drifts[run] = gauge.of_ops(rest), gauge.of_layers(rest)
            # At another size of input, only single calls are left unchanged.
            if any(each.cause.kind == SIZE for each in comparison.work_causes):
                self._drifts |= dict.fromkeys(new, (comparison.work.drift, comparison.work.drift))

    def drift(self, by: str) -> Drift:
        return Drift(
            *np.median([self._drifts[run][by == "layer"] for run in self._sides[1]], axis=0).tolist()
        )

    def rows(self, by: str, depth: int | None) -> list[Row]:
        comparison, metric = self._comparison, self._comparison.compared.metric
        units, groups, by_step = self._entries(by, depth)
        before, after = (self._side(runs, by, units, groups, by_step) for runs in self._sides)
        base, net = before.steady.mean(axis=0), after.steady.mean(axis=0) - before.steady.mean(axis=0)
        floor = max(self._thresholds.min_share, 1e-6) * base.sum()
        spread = Spread.within(*(np.log(side.steady + floor) for side in (before, after)))
        noise = Noise(spread, _ROW_SCATTER * self.drift(by).scatter, np.zeros(len(base)))
        variance = sum(
            noise.of_mean(len(side.error), (side.error / (side.steady + floor)).mean(axis=0))
            for side in (before, after)
        )
        limit = least_change(
            base, floor, noise.critical(_FALSE_ALARM_RATE) * np.sqrt(variance), self._thresholds
        )
        edits, prices = self._edits(by, units, groups, by_step)
        layers: dict[int, set[str | None]] = defaultdict(set)
        if by in ("op", "kernel"):
            for item, code in zip(comparison.compared.items, groups.of_item.tolist(), strict=True):
                layers[code].add(item.layer)
        rows, means = [], (before.mean.mean(axis=0), after.mean.mean(axis=0))
        for code in np.flatnonzero(means[0] + means[1]).tolist():
            old, now, its_net = metric.number(means[0][code]), metric.number(means[1][code]), net[code]
            is_work = metric == TIME and self._thresholds.are_reached(prices[code], 0, base.sum())
            # The price is surer than the time, unless they differ by more than noise.
            if is_work and abs(its_net - prices[code]) <= limit[code]:
                its_net = prices[code]
            is_real = is_work or abs(its_net) > limit[code]
            verdict = (metric.grown if its_net > 0 else metric.shrunk) if is_real else "same"
            if not means[0][code] or (by == "layer" and groups.names[code] in comparison.work.new_layers):
                verdict = "added"
            rows.append(
                {
                    "name": groups.names[code],
                    "verdict": verdict if means[1][code] else "removed",
                    **{"base": old, "new": now, "delta": now - old, "net": metric.number(its_net)},
                    "net_change": float(its_net / base[code]) if base[code] else None,
                    "layer": next(iter(layers[code])) if len(layers[code]) == 1 else None,
                    "why": explained(edits[code], comparison.work)
                    if edits[code] and (is_real or not old * now)
                    else None,
                }
            )
        return rows

    def _entries(self, by: str, depth: int | None) -> tuple[list[Unit], Groups, Callable[[str], Floats]]:
        """The finest rows: each one's unit, its group, and how to get a run's amounts by step."""
        comparison, compared = self._comparison, self._comparison.compared
        if by == "layer":
            units = comparison.units.items
            return units, named("/".join(levels(unit.layer)[:depth]) for unit in units), comparison.by_step
        if by == "shape":
            units, names, amounts = shape_amounts(self._session, compared)
            return units, named(names), amounts.__getitem__
        if by == "kernel" and not any(item.kernel for item in compared.items):
            raise ProfdbError("These runs have no kernels, which only GPU captures name. Compare them by op.")
        in_runs = [compared.samples[run].items for side in self._sides for run in side]
        itself = np.arange(len(compared.items))
        groups = grouped(compared.items, by, in_runs)
        return (
            list(map(unit_of, compared.items)),
            groups,
            lambda run: compared.samples[run].dense(itself, len(itself)),
        )

    def _side(
        self, runs: list[str], by: str, units: list[Unit], groups: Groups, by_step: Callable[[str], Floats]
    ) -> _Side:
        columns = []
        for run in runs:
            amounts = by_step(run)
            sizes = (
                self._comparison.at_equal_size(run, units)[:, None] / self._drifts[run][by == "layer"].factor
            )
            # Shapes are not kept by step. There the median call keeps a stall out of the verdict.
            amounts, usual = (amounts[:, :1], amounts[:, 1:]) if by == "shape" else (amounts, amounts)
            steady = robust.steady(_summed(usual * sizes, groups))
            error = robust.standard_error(steady, steady.sum(axis=0))
            columns.append((_summed(amounts, groups).mean(axis=1), steady.mean(axis=1), error))
        return _Side(*np.array(columns).transpose(1, 0, 2))

    def _edits(
        self, by: str, units: list[Unit], groups: Groups, by_step: Callable[[str], Floats]
    ) -> tuple[dict[int, list[Edit]], Floats]:
        """Each group's edits, and their price. A unit that several groups share is priced by their parts of it."""
        edits: dict[int, list[Edit]] = defaultdict(list)
        prices = np.zeros(len(groups.names))
        if by == "shape":
            return edits, prices
        amounts = by_step(self._sides[0][-1]).mean(axis=1) + by_step(self._sides[1][-1]).mean(axis=1)
        shares: dict[Unit, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for unit, code, amount in zip(units, groups.of_item.tolist(), amounts.tolist(), strict=True):
            shares[unit][code] += amount
        for edit in (edit for each in self._comparison.work_causes for edit in each.edits):
            for code, amount in shares[edit.unit].items():
                if amount:
                    edits[code].append(edit)
                    prices[code] += edit.price_ps * amount / sum(shares[edit.unit].values())
        return edits, prices


def _summed(amounts: Floats, groups: Groups) -> Floats:
    sums = np.zeros((len(groups.names), amounts.shape[1]))
    np.add.at(sums, groups.of_item, amounts)
    return sums
