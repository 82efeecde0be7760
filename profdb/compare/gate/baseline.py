"""Which runs a run is held against."""

from collections.abc import Mapping
from itertools import pairwise

from profdb.capture.tags.context import ACCEPT_TAG
from profdb.model.errors import ProfdbError
from profdb.model.tags import Tags
from profdb.query.selection import Runs, select_runs
from profdb.store.manifest import RunRecord

# The tag that marks an intended change. Its value is the reason.
ACCEPTED = "profdb.accepted"
COMMIT = "git.commit"
_NAMED = 5


def choose_baseline(
    stored: Mapping[str, RunRecord],
    run: str,
    patterns: Runs,
    tags: Tags,
    last: int | None,
    may_be_empty: bool = False,
) -> tuple[list[str], list[str]]:
    """The runs, oldest first, and a note on those that were left out."""
    # In a store with a history, a selection that fits nothing is a typing mistake, and raises.
    if may_be_empty and (stored.keys() == {run} or select_runs(stored, patterns, tags).keys() == {run}):
        return [], ["There is no baseline yet, so the run was compared with no other."]
    chosen = {name: record for name, record in select_runs(stored, patterns, tags).items() if name != run}
    if not chosen:
        raise ProfdbError(f"The baseline is empty: it matches no run other than {run}.")
    earlier = {
        name for name, record in chosen.items() if (record.started_at, name) < (stored[run].started_at, run)
    }
    names, notes = [name for name in chosen if name in earlier or not last], []
    by_trailer = {
        name for before, name in pairwise(chosen) if accepting_trailer(chosen[name], chosen[before])
    }
    accepted = [name for name in names if ACCEPTED in chosen[name].tags or name in by_trailer]
    if later := [name for name in accepted if name not in earlier]:
        names = names[: names.index(later[0])]
    if before := [name for name in accepted if name in earlier]:
        names = names[names.index(before[-1]) :]
        notes.append(f"The baseline starts at {before[-1]}, whose change was accepted.")
    if not names:
        raise ProfdbError(
            f"The baseline is empty: none of its runs is dated before {run}. `profdb runs` lists the dates."
        )
    sound = [name for name in names if _is_sound(chosen[name], stored[run])][-(last or 0) :]
    since = names.index(sound[0]) if last and len(sound) == last else 0
    if damaged := [name for name in names[since:] if name not in sound]:
        listed = ", ".join(damaged[:_NAMED]) + ", …" * (len(damaged) > _NAMED)
        notes.append(
            f"Left out of the baseline, as damaged, cut short or missing ranks or kernels: {listed}."
        )
    if not sound:
        raise ProfdbError(f"The baseline is empty. {notes[-1]} `profdb report problems` says how.")
    return sound, notes


def accepting_trailer(run: RunRecord, before: RunRecord) -> str | None:
    """A trailer speaks of its commit's change, and so not of what differs between two runs of that commit."""
    is_later_commit = before.tags.get(COMMIT) not in (None, run.tags.get(COMMIT))
    return run.tags.get(ACCEPT_TAG) if is_later_commit else None


def _is_sound(record: RunRecord, candidate: RunRecord) -> bool:
    """Jobs often profile only some ranks, so missing ones count only beside a run that has them."""
    own, candidates = record.summary, candidate.summary
    return (
        record.is_whole
        and own.missing_ranks <= candidates.missing_ranks
        and own.has_holes <= candidates.has_holes
    )
