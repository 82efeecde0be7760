"""Whether a run's change is intended: by `profdb accept`, or by a `Profdb-Accept` trailer in a commit."""

from pathlib import Path

from profdb.compare.gate.baseline import ACCEPTED, COMMIT, accepting_trailer
from profdb.record.checkouts.repository import GitError, Repository
from profdb.store.manifest import RunRecord


def accepted_reason(run: RunRecord, baseline: list[RunRecord]) -> str | None:
    """`baseline` is oldest first."""
    if ACCEPTED in run.tags or not baseline:
        return run.tags.get(ACCEPTED)
    return accepting_trailer(run, baseline[-1]) or _in_commits_between(baseline[-1], run)


def _in_commits_between(earlier: RunRecord, later: RunRecord) -> str | None:
    """One push can bring several commits, of which only the last has a run."""
    old, new = earlier.tags.get(COMMIT), later.tags.get(COMMIT)
    if not (old and new) or old == new:
        return None
    try:
        return Repository(Path.cwd()).accepted_between(old, new)
    except GitError:
        # A store can be checked from anywhere.
        return None
