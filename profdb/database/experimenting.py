"""The methods that run a command at two or more versions of the code."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from profdb.capture.plan import SKIP, STEPS, Plan
from profdb.compare.thresholds import MAX_SECONDS, MIN_EFFECT, MIN_SHARE, Thresholds
from profdb.database.base import PathLike
from profdb.database.storing import Storing
from profdb.model.tags import Tags, checked_tags
from profdb.model.units import parse_seconds

if TYPE_CHECKING:
    from profdb.compare.check import Check
    from profdb.experiments.bisect import Bisection
    from profdb.experiments.laboratory import Laboratory


class Experimenting(Storing):
    def ab(
        self,
        baseline: str | Sequence[PathLike],
        command: Sequence[PathLike],
        *,
        max_time: float | str = MAX_SECONDS,
        expect: str | None = None,
        min_effect: float | str = MIN_EFFECT,
        min_share: float | str = MIN_SHARE,
        steps: int = STEPS,
        skip: int = SKIP,
        step_at: str | None = None,
        tags: Tags = None,
        environment: Mapping[str, str] | None = None,
        on_message: Callable[[str], None] = lambda message: None,
    ) -> "Check":
        """Time a command in the working tree against a commit, or another command. Returns what `check` does."""
        from profdb.compare.check import Terms
        from profdb.compare.show.next_steps import NextSteps
        from profdb.experiments.ab import ab
        from profdb.experiments.laboratory import tidy_on_signals

        plan, thresholds = (
            Plan(steps=steps, skip=skip, step_at=step_at),
            Thresholds.parse(min_effect, min_share),
        )
        laboratory = self._laboratory(plan, thresholds, tags, environment, on_message)
        terms = Terms(expect=expect, next_steps=NextSteps(os.fspath(self.path), (), has_history=False))
        against = baseline if isinstance(baseline, str) else _words(baseline)
        with tidy_on_signals():
            return ab(laboratory, against, _words(command), parse_seconds(max_time), terms)

    def bisect(
        self,
        good: str,
        bad: str,
        command: Sequence[PathLike],
        *,
        max_time: float | str = MAX_SECONDS,
        min_effect: float | str = MIN_EFFECT,
        min_share: float | str = MIN_SHARE,
        steps: int = STEPS,
        skip: int = SKIP,
        step_at: str | None = None,
        tags: Tags = None,
        environment: Mapping[str, str] | None = None,
        on_message: Callable[[str], None] = lambda message: None,
    ) -> "Bisection":
        """Find the first commit after `good` that is slower. Gives its `commit`, and a row for each cause."""
        from profdb.experiments.bisect import bisect
        from profdb.experiments.laboratory import tidy_on_signals

        plan, thresholds = (
            Plan(steps=steps, skip=skip, step_at=step_at),
            Thresholds.parse(min_effect, min_share),
        )
        laboratory = self._laboratory(plan, thresholds, tags, environment, on_message)
        with tidy_on_signals():
            return bisect(
                laboratory, good, bad, _words(command), parse_seconds(max_time), os.fspath(self.path)
            )

    def _laboratory(
        self,
        plan: Plan,
        thresholds: Thresholds,
        tags: Tags,
        environment: Mapping[str, str] | None,
        on_message: Callable[[str], None],
    ) -> "Laboratory":
        from profdb.experiments.laboratory import Laboratory

        own_tags = checked_tags(tags)
        return Laboratory(
            self._store,
            lambda folder, run: self.ingest(folder, run=run, tags=own_tags, jobs=1),
            plan,
            thresholds,
            os.environ if environment is None else environment,
            on_message,
        )


def _words(command: Sequence[PathLike]) -> list[str]:
    return [os.fspath(word) for word in command]
