"""The working tree against a commit, or one command against another."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from profdb.compare.ab import timed_judgement, work_change
from profdb.compare.check import Check, Terms, checked
from profdb.compare.comparison import Comparison
from profdb.compare.gate.timed_verdict import is_clear
from profdb.compare.show.judgement import Judgement
from profdb.experiments.laboratory import Contender, Laboratory, Profiled
from profdb.experiments.timing import Race
from profdb.model.errors import ProfdbError
from profdb.model.text import short_hashes
from profdb.record.checkouts.repository import Repository

_WAY_TO_ACCEPT = 'If this is intended, add the line "Profdb-Accept: WHY" to the message of a commit.'


def ab(
    laboratory: Laboratory, baseline: str | list[str], words: list[str], seconds: float, terms: Terms
) -> Check:
    """`baseline` names a commit, or is a command."""
    deadline = time.monotonic() + seconds
    if not (words and baseline):
        raise ProfdbError(
            "Give a commit and the command that trains, as in `profdb ab main -- python train.py`."
        )
    base_run, new_run = laboratory.free_names("ab", "-base", "-new")
    with _contenders(laboratory, baseline, words, terms) as contenders:
        base, new = map(laboratory.profile, contenders, (base_run, new_run))
        with laboratory.comparison(base.run, new.run) as comparison:
            judgement = judge_by_timing(laboratory, base, new, comparison, deadline)
            terms.warnings += laboratory.warnings
            stored = [f"The profiles are stored as {base.run} and {new.run}."]
            return checked(new.contender.command.label, judgement, [], terms, stored)


def judge_by_timing(
    laboratory: Laboratory, base: Profiled, new: Profiled, comparison: Comparison, deadline: float
) -> Judgement:
    race, of_work = Race(laboratory, base, new, comparison), work_change(comparison)
    timing = race.run(deadline, lambda timing: is_clear(timing, laboratory.thresholds.min_effect, of_work))
    labels = (side.contender.command.label for side in (base, new))
    return timed_judgement(comparison, timing, next(labels), next(labels), race.is_interleaved)


@contextmanager
def _contenders(
    laboratory: Laboratory, baseline: str | list[str], words: list[str], terms: Terms
) -> Iterator[tuple[Contender, Contender]]:
    if not isinstance(baseline, str):
        yield laboratory.in_place(baseline, "the baseline"), laboratory.in_place(words, "the candidate")
        return
    repository = Repository(Path.cwd())
    commit, head = repository.commit(baseline), repository.commit("HEAD")
    terms.accepted, terms.way_to_accept = repository.accepted_between(commit.hash, head.hash), _WAY_TO_ACCEPT
    label = "the working tree" if repository.is_edited() or commit == head else head.short
    # HEAD^1 says little to one who reads the verdict later.
    base_label = commit.short if any(sign in baseline for sign in "^~@:") else short_hashes(baseline)
    with (
        laboratory.checked_out(repository, commit, words, base_label) as base,
        laboratory.checked_out(repository, None, words, label) as new,
    ):
        yield base, new
