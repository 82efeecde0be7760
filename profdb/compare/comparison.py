"""A candidate run beside its baseline: first the work that changed, then the time that this leaves unexplained."""

from concurrent.futures import Future

import numpy as np

from profdb.compare import robust
from profdb.compare.causes import FAR_LARGER, Cause, causes, described
from profdb.compare.components import History
from profdb.compare.figures import run_figures
from profdb.compare.idle import idle_reason
from profdb.compare.kinds import EVERYTHING, LAYER, OP, PEAK, RUN_WIDE, SIZE, STEP
from profdb.compare.leaks import leak
from profdb.compare.limits import judge
from profdb.compare.metrics import TIME
from profdb.compare.naming import Unit, unit_of
from profdb.compare.scope import Compared
from profdb.compare.thresholds import Thresholds
from profdb.compare.work.diff import WorkDiff
from profdb.compare.work.places import WorkCause, work_causes
from profdb.compare.work.runs import compare_work
from profdb.compare.work.translation import Translation
from profdb.compare.work.wording import explained
from profdb.model.aliases import Floats
from profdb.model.codes import Codes
from profdb.query.session import Session


class Comparison:
    """All amounts are by unit, under the candidate's names."""

    def __init__(
        self,
        session: Session,
        compared: Compared,
        baseline: list[str],
        candidate: str,
        thresholds: Thresholds,
        work: Future[tuple[dict[str, Translation], WorkDiff]] | None = None,
    ) -> None:
        """`work` is `compare_work`, if the caller has begun it."""
        self.compared, self.baseline, self.candidate = compared, baseline, candidate
        self._session, self._thresholds = session, thresholds
        self.framework = session.records[candidate].summary.framework
        self.figures = run_figures(session)
        self._translations, self.work = (
            work.result()
            if work
            else compare_work(session, baseline, candidate, compared.side, compared.per_step)
        )
        if others := [run for run in session.records if run != candidate and run not in baseline]:
            self._translations |= compare_work(session, others, candidate, compared.side, compared.per_step)[
                0
            ]
        self.units: Codes[Unit] = Codes()
        self._unit_of_item = np.array([self.units(unit_of(item)) for item in compared.items], np.int64)
        stated = list(self.units.items)
        for translation in {id(each): each for each in self._translations.values()}.values():
            for unit in stated:
                self.units(translation.unit(unit))
        for edit in self.work.edits:
            self.units(edit.unit)
        self._stated_units = len(stated)
        self._candidates_means = self.by_step(candidate).mean(axis=1)
        step_times = [self.figures[run].step_time_ps for run in (*baseline, candidate)]
        self.work_causes = work_causes(
            self.work, thresholds, (float(np.median(step_times[:-1])), step_times[-1])
        )

    def by_step(self, run: str) -> Floats:
        """One row per unit, and one column per step."""
        amounts = self.compared.samples[run].dense(self._unit_of_item, len(self.units.items))
        if run == self.candidate:
            return amounts
        old = amounts[: self._stated_units].T
        return self._translations[run].amounts(self.units, old, self._candidates_means).T

    def at_equal_size(self, run: str, units: list[Unit] | None = None) -> Floats:
        """By unit: the factor that takes out how large a run's ragged batches happened to be."""
        size, units = self.work.sizes.get(run, 1), units or self.units.items
        if size == 1:
            return np.ones(len(units))
        is_ragged = np.array([unit in self.work.ragged for unit in units])
        if self.compared.metric != TIME:
            return np.where(is_ragged, 1 / size, 1)
        # For time, larger batches then look like a slower machine.
        is_work = np.array([unit in self.work.reference for unit in units])
        return np.where(is_work & ~is_ragged, size, 1)

    def priced(self, found: list[WorkCause]) -> Floats:
        """By unit: what these causes add, at the baseline's speed."""
        prices = np.zeros(len(self.units.items))
        for edit in (edit for each in found for edit in each.edits):
            prices[self.units(edit.unit)] += edit.price_ps
        return prices

    def regressions(self) -> tuple[list[Cause], float]:
        """The causes, the worst first; and the drift."""
        metric = self.compared.metric
        added = [each for each in self.work_causes if each.cause.net > 0] if metric == TIME else []
        history, by_step = self._unexplained(added)
        measured, movement = judge(
            history, by_step, metric, self.compared.side, self._thresholds, bool(self.work.ragged)
        )
        exact, timed = [each.cause for each in added], []
        for code in causes(measured, movement):
            cause = described(measured, movement, code, metric.grown)._replace(
                new=measured.measured[-1, code]
            )
            if cause.kind == STEP and (
                why := idle_reason(self._session, self.baseline, [self.candidate], cause.net)
            ):
                cause = cause._replace(why=f"more idle time: {why}")
            units = {
                self.units.items[unit]: movement.unit_net[unit] for unit in measured.components[code].units
            }
            if shares := _holders(added, units, cause.net):
                exact = [
                    each._replace(net=each.net + cause.net * share)
                    for each, share in zip(exact, shares, strict=True)
                ]
            elif edits := [edit for edit in self.work.edits if edit.unit in units and edit.price_ps]:
                said = explained(edits, self.work)
                timed.append(
                    cause._replace(
                        why=said
                        if metric != TIME
                        else f"{cause.why}; also {said}".removeprefix("the same work, ")
                    )
                )
            else:
                timed.append(cause)
        found = [cause for cause in timed if cause.kind != PEAK]
        for cause in exact:
            # Changed work is the surer cause, so a noisy time must be far larger to go before it.
            sizes = (
                other.net / (FAR_LARGER if other in timed and other.kind in (LAYER, OP, EVERYTHING) else 1)
                for other in found
            )
            found.insert(next((at for at, size in enumerate(sizes) if size < cause.net), len(found)), cause)
        peaks = [cause for cause in timed if cause.kind == PEAK]
        if metric.name != "flops" and (
            grows := leak(self._session, self.candidate, history.figures, self._thresholds)
        ):
            peak, growth = history.figures[-1].peak_bytes, history.figures[-1].growth_bytes
            peaks = [
                (peaks[0] if peaks else Cause(RUN_WIDE[PEAK], PEAK, "", peak - growth, growth))._replace(
                    why=grows
                )
            ]
        return found + peaks, float(measured.layer_drift[-1])

    def _unexplained(self, added: list[WorkCause]) -> tuple[History, Floats]:
        """Every run's amounts, the candidate's without what its changed work accounts for."""
        runs, amounts, least = [*self.baseline, self.candidate], [], []
        for run in runs:
            raw = self.by_step(run)
            by_step = robust.steady(raw) * self.at_equal_size(run)[:, None]
            amounts.append(by_step.mean(axis=1))
            least.append(raw.min(axis=1))
        drift, figures = self.work.drift.factor, [self.figures[run] for run in runs]
        rest = np.maximum(amounts[-1] - self.priced(added) * drift, 0)
        if self.compared.metric == TIME:
            # Times at another size of input cannot be held against each other, so only their price counts.
            resized = [
                self.units(e.unit) for each in self.work_causes if each.cause.kind == SIZE for e in each.edits
            ]
            rest[resized] = np.median(amounts[:-1], axis=0)[resized] * drift
        accounted = amounts[-1].sum() - rest.sum()
        figures[-1] = figures[-1]._replace(step_time_ps=max(figures[-1].step_time_ps - accounted, 0))
        return History(self.units.items, np.array([*amounts[:-1], rest]), np.array(least), figures), by_step


def _holders(added: list[WorkCause], nets: dict[Unit, float], net: float) -> list[float]:
    """If the layers of the added work hold most of a change in time, each one's share. It cost more than its price."""
    holder = {edit.unit.layer: at for at, each in enumerate(added) for edit in each.edits if edit.price_ps}
    held = np.zeros(len(added))
    for unit, its in nets.items():
        if unit.layer in holder:
            held[holder[unit.layer]] += its
    return list(held.clip(0) / held.clip(0).sum()) if held.sum() > 0.6 * net > 0 else []
