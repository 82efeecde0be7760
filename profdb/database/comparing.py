"""The methods that compare runs."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING

from profdb.compare.gate.baseline import ACCEPTED, choose_baseline
from profdb.compare.thresholds import MIN_EFFECT, MIN_RUNS, MIN_SHARE, Thresholds
from profdb.database.base import Base
from profdb.model.errors import ProfdbError
from profdb.model.tags import Tags, checked_tags
from profdb.query.results import Result
from profdb.query.selection import Runs, diff_sides, one_run, select_runs
from profdb.store import upkeep

if TYPE_CHECKING:
    from profdb.compare.check import Check
    from profdb.compare.diff import Diff


class Comparing(Base):
    def diff(
        self,
        base: str | Iterable[str],
        new: str | Iterable[str],
        *,
        by: str = "op",
        depth: int | None = None,
        metric: str | None = None,
        min_effect: float | str = MIN_EFFECT,
        min_share: float | str = MIN_SHARE,
        tags: Tags = None,
        group: bool = False,
    ) -> "Diff":
        """What changed, the largest real growth first.

        A side is a run, a list of runs, or `KEY=VALUE` for all with a tag. A glob picks its latest run,
        or with `group` all of them.
        """
        from profdb.compare.diff import diff
        from profdb.query.session import Session

        thresholds = Thresholds.parse(min_effect, min_share)
        with self._store.snapshot() as stored:
            earlier, later = diff_sides(stored, base, new, tags, group)
            session = Session(self._store, select_runs(stored, [*earlier, *later]))
            return diff(session, earlier, later, by, depth, metric, thresholds)

    def trend(
        self,
        runs: Runs = None,
        *,
        metric: str | None = None,
        op: str | None = None,
        layer: str | None = None,
        by: str | None = None,
        tags: Tags = None,
    ) -> Result:
        """One figure over runs in date order: step time, unless a metric, an op or a layer is named."""
        from profdb.compare.trend import trend

        with self._session(runs, tags) as session:
            return trend(session, metric, op, layer, by)

    def changes(
        self,
        runs: Runs = None,
        *,
        metric: str | None = None,
        by: str | None = None,
        min_runs: int = MIN_RUNS,
        min_effect: float | str = MIN_EFFECT,
        min_share: float | str = MIN_SHARE,
        tags: Tags = None,
    ) -> Result:
        """Where a history shifted and stayed: one row per shift, with its first run and its cause."""
        from profdb.compare.changes import changes

        with self._session(runs, tags) as session:
            return changes(session, metric, by, min_runs, Thresholds.parse(min_effect, min_share))

    def check(
        self,
        run: str,
        baseline: Runs = None,
        *,
        tags: Tags = None,
        last: int | None = None,
        metric: str | None = None,
        min_effect: float | str = MIN_EFFECT,
        min_share: float | str = MIN_SHARE,
        budgets: Mapping[str, object] | Iterable[tuple[str, object]] | None = None,
        rules: str | Iterable[str] = (),
        allow_no_baseline: bool = False,
        expect: str | None = None,
    ) -> "Check":
        """The causes of a regression, the worst first; test its `passed`. `tags` and `last` narrow the baseline."""
        from profdb.compare.check import Terms, check
        from profdb.compare.gate.acceptance import accepted_reason
        from profdb.compare.gate.budgets import is_relative
        from profdb.compare.show.next_steps import NextSteps
        from profdb.query.session import Session

        thresholds = Thresholds.parse(min_effect, min_share)
        limits = list(budgets.items() if isinstance(budgets, Mapping) else budgets or ())
        rules = [rules] if isinstance(rules, str) else list(rules)
        with self._store.snapshot() as stored:
            run, others, notes = one_run(stored, run), list[str](), list[str]()
            if baseline is not None or tags:
                others, notes = choose_baseline(stored, run, baseline, tags, last, allow_no_baseline)
            elif not (limits or rules):
                raise ProfdbError("Give --baseline GLOB, a --budget or a --rule to check the run against.")
            if allow_no_baseline and not others:
                notes += [
                    f"The budget {name}={allowed} was not judged, since it needs a baseline."
                    for name, allowed in limits
                    if is_relative(allowed)
                ]
                limits = [(name, allowed) for name, allowed in limits if not is_relative(allowed)]
            session = Session(self._store, select_runs(stored, [*others, run]))
            accepted = accepted_reason(stored[run], [stored[other] for other in others])
            terms = Terms(accepted, expect, notes, NextSteps(os.fspath(self.path), stored.keys()))
            return check(session, run, metric, thresholds, limits, rules, terms)

    def accept(self, run: str, why: str | None = None) -> str:
        """Mark a run's change as intended, so that later baselines start there. Returns the run's name."""
        with self._store.snapshot() as stored:
            run = one_run(stored, run)
        return upkeep.tag(
            self._store, partial(select_runs, runs=run), checked_tags({ACCEPTED: why or "yes"}), None
        )[0]
