"""The first commit that is slower. Changed work shows in one profile; time alone is settled as in `ab`."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from profdb.capture.tags.context import command_tag
from profdb.compare.ab import work_change
from profdb.compare.check import Terms, checked
from profdb.compare.gate.verdict import SLOWER, UNKNOWN
from profdb.compare.show import sentences
from profdb.compare.show.judgement import Judgement, judgement_of
from profdb.compare.show.next_steps import NextSteps
from profdb.compare.show.result import Compared
from profdb.compare.thresholds import MOST
from profdb.experiments.ab import judge_by_timing
from profdb.experiments.laboratory import Laboratory, Profiled
from profdb.experiments.timing import Race
from profdb.model.errors import ProfdbError
from profdb.model.text import count, listed
from profdb.model.units import change_text
from profdb.record.checkouts.repository import Commit, Repository
from profdb.record.launch import DoesNotRun
from profdb.store.manifest import RunRecord


class Bisection(Compared):
    """The causes in the first slower `commit`. `candidates` has it, and those just before it that did not run."""

    commit: str
    candidates: list[str]


def bisect(
    laboratory: Laboratory, good: str, bad: str, words: list[str], seconds: float, store: str
) -> Bisection:
    """`seconds` is the most for each timing of two commits."""
    if not words:
        raise ProfdbError("Give the command that trains, as in `profdb bisect v1.0 main -- python train.py`.")
    repository = Repository(Path.cwd())
    first, last = repository.commit(good), repository.commit(bad)
    later = repository.commits_between(first, last)
    if not later:
        raise ProfdbError(f"{bad} does not come after {good}. Give the earlier, faster commit first.")
    search = _Search(laboratory, repository, words, seconds, [first, *later])
    return search.run(NextSteps(store, (), has_history=False))


class _Search:
    def __init__(
        self,
        laboratory: Laboratory,
        repository: Repository,
        words: list[str],
        seconds: float,
        commits: list[Commit],
    ) -> None:
        self._laboratory, self._repository, self._words, self._seconds = (
            laboratory,
            repository,
            words,
            seconds,
        )
        self._commits = commits
        self._stored = self._stored_runs()
        self._profiled: dict[str, Profiled] = {}
        self._reused: set[str] = set()
        self._skipped: list[Commit] = []
        self._doubtful: list[Commit] = []

    def run(self, next_steps: NextSteps) -> Bisection:
        good, bad = self._commits[0], self._commits[-1]
        if total := max(self._work_change(bad), 0):
            before, culprit = self._narrowed(lambda commit: self._work_change(commit) > 0)
            with self._laboratory.comparison(self._run_of(before), self._run_of(culprit)) as comparison:
                judgement = judgement_of(comparison)
                judgement.headline = sentences.headline(comparison, (before.short, culprit.short))
                return self._result(before, culprit, judgement, total, next_steps)
        with self._timed(good, bad) as whole:
            if whole.verdict == UNKNOWN:
                raise ProfdbError(f"{whole.headline} A longer --max-time can settle it.")
            if whole.verdict != SLOWER:
                raise ProfdbError(f"There is no slowdown to look for: {whole.headline}")
            total = whole.change or 0
            before, culprit = self._narrowed(lambda commit: self._takes_longer(commit, MOST * total))
            if (before, culprit) == (good, bad):
                return self._result(before, culprit, whole, total, next_steps)
        with self._timed(before, culprit) as judgement:
            return self._result(before, culprit, judgement, total, next_steps)

    def _narrowed(self, is_slower: Callable[[Commit], bool]) -> tuple[Commit, Commit]:
        """The last commit that is not slower, and the first that is."""
        left = list(self._commits)
        while len(left) > 2:
            # A commit with a stored run costs nothing, so those come first.
            inner = range(1, len(left) - 1)
            at = min(inner, key=lambda at: (left[at].hash not in self._stored, abs(2 * at - len(left) + 1)))
            commit = left[at]
            try:
                left = left[: at + 1] if is_slower(commit) else left[at:]
            except DoesNotRun as error:
                self._laboratory.say(
                    f"Skipped: {str(error).splitlines()[0].removesuffix(' Its last output:')}"
                )
                self._skipped.append(left.pop(at))
            else:
                said = "slower" if left[-1] == commit else "not slower"
                self._laboratory.say(
                    f"{commit.short} is {said}, which leaves {count(len(left) - 1, 'commit')}."
                )
        return left[0], left[1]

    def _work_change(self, commit: Commit) -> float:
        good = self._commits[0]
        with self._laboratory.comparison(self._run_of(good), self._run_of(commit)) as comparison:
            change, obstacle = work_change(comparison), comparison.obstacle
            are_alike = _have_one_setup(*comparison.loader.session.records.values())
        stored = [each for each in (commit, good) if each.hash in self._stored]
        # A stored run may be of another machine, or of other libraries.
        if stored and (obstacle or not are_alike):
            self._reused.discard(self._stored.pop(stored[0].hash))
            return self._work_change(commit)
        if not obstacle or commit == self._commits[-1]:
            return change
        raise DoesNotRun(f"{commit.short} trains another model than {good.short}, or on other hardware.")

    def _takes_longer(self, commit: Commit, by: float) -> bool:
        with (
            self._ready(self._commits[0], commit) as (base, new),
            self._laboratory.comparison(base.run, new.run) as comparison,
        ):
            race = Race(self._laboratory, base, new, comparison)
            timing = race.run(
                time.monotonic() + self._seconds, lambda timing: not timing.low <= by <= timing.high
            )
        self._doubtful += [commit] * (timing.low <= by <= timing.high)
        return timing.change > by

    @contextmanager
    def _timed(self, earlier: Commit, later: Commit) -> Iterator[Judgement]:
        with (
            self._ready(earlier, later) as (base, new),
            self._laboratory.comparison(base.run, new.run) as comparison,
        ):
            yield judge_by_timing(self._laboratory, base, new, comparison, time.monotonic() + self._seconds)

    @contextmanager
    def _ready(self, *commits: Commit) -> Iterator[list[Profiled]]:
        """Checked out, and profiled here: a stored run does not tell how the command starts and steps."""
        with ExitStack() as stack:
            ready = []
            for commit in commits:
                checkout = self._laboratory.checked_out(self._repository, commit, self._words, commit.short)
                contender = stack.enter_context(checkout)
                if commit.hash not in self._profiled:
                    (run,) = self._laboratory.free_names("bisect", f"-{commit.short}")
                    self._profiled[commit.hash] = self._laboratory.profile(contender, run)
                ready.append(self._profiled[commit.hash]._replace(contender=contender))
            yield ready

    def _run_of(self, commit: Commit) -> str:
        if commit.hash in self._stored:
            self._reused.add(self._stored[commit.hash])
            return self._stored[commit.hash]
        if commit.hash in self._profiled:
            return self._profiled[commit.hash].run
        with self._ready(commit) as (profiled,):
            return profiled.run

    def _stored_runs(self) -> dict[str, str]:
        """By commit, the latest whole run of this command on its unedited code."""
        wanted = {"command": command_tag(self._words), "git.dirty": "false"}
        return {
            record.tags["git.commit"]: run
            for run, record in self._laboratory.stored_runs().items()
            if record.is_whole and "git.commit" in record.tags and wanted.items() <= record.tags.items()
        }

    def _result(
        self, before: Commit, culprit: Commit, judgement: Judgement, total: float, next_steps: NextSteps
    ) -> Bisection:
        candidates = self._commits[self._commits.index(before) + 1 : self._commits.index(culprit) + 1]
        check = checked(
            culprit.short, judgement, [], Terms(warnings=self._laboratory.warnings, next_steps=next_steps)
        )
        is_sure = judgement.verdict == SLOWER
        presentation = check.presentation
        presentation.notes[:1] = [self._headline(candidates, is_sure), judgement.headline]
        presentation.lead = [judgement.headline]
        presentation.notes += self._notes(culprit, total)
        presentation.figures.pop("passed")
        presentation.figures |= {
            "commit": culprit.hash,
            "subject": culprit.subject,
            "candidates": [each.hash for each in candidates],
            "skipped": [each.hash for each in self._skipped],
            "recordings": len(self._profiled),
            "total_change": total,
        }
        result = Bisection(check.columns, check.rows, presentation)
        result.describe(judgement)
        result.verdict = SLOWER if is_sure else UNKNOWN
        result.commit, result.candidates = culprit.hash, presentation.figures["candidates"]
        return result

    def _headline(self, candidates: list[Commit], is_sure: bool) -> str:
        *skipped, culprit = candidates
        named = f"{culprit.short} ({culprit.subject})"
        if not is_sure:
            return f"The search ends at {named}, which by itself is not clearly slower. Several commits may add up."
        if skipped:
            others = listed([each.short for each in skipped], "commit")
            return (
                f"The first slower commit is {named}, or is among those before it that do not run: {others}."
            )
        return f"The first slower commit is {named}."

    def _notes(self, culprit: Commit, total: float) -> list[str]:
        good, bad = self._commits[0], self._commits[-1]
        notes = [
            f"From {good.short} to {bad.short} the change is {change_text(total)}. The search of "
            f"{count(len(self._commits) - 1, 'commit')} took {count(len(self._profiled), 'recording')} "
            f"and {count(len(self._reused), 'stored run')}."
        ]
        if self._skipped:
            notes.append(
                f"Skipped, since they do not run: {listed([each.short for each in self._skipped], 'commit')}."
            )
        if self._doubtful:
            doubtful = listed([each.short for each in self._doubtful], "commit")
            notes.append(f"The timing stayed unclear for {doubtful}. A longer --max-time can settle it.")
        if len(culprit.parents) > 1:
            notes.append(
                f"It is a merge. To search its branch, bisect up to {culprit.short}^2 from where that began."
            )
        return notes


def _have_one_setup(one: RunRecord, other: RunRecord) -> bool:
    keys = [
        key for key in one.tags.keys() & other.tags.keys() if key == "device" or key.startswith("version.")
    ]
    return all(one.tags[key] == other.tags[key] for key in keys)
