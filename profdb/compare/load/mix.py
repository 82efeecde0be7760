"""Which steps are alike, and how much each sort counts."""

from collections import Counter, defaultdict
from typing import NamedTuple

from profdb.compare.load.runs import Run

# A step's kind, and the tokens that a server states for it.
Sort = tuple[str | None, int | None]


class Mix(NamedTuple):
    """By sort, the part of the steps that it makes up. The sort with the most time comes first."""

    weights: dict[Sort, float]
    # The part of the baseline's time that lies in these sorts.
    coverage: float = 1


def steps_by_sort(run: Run) -> dict[Sort, list[int]]:
    positions = defaultdict(list)
    for position, step in enumerate(run.steps):
        positions[step.kind, step.served_tokens].append(position)
    return positions


def own_mix(run: Run) -> Mix:
    return _mix(run, set(steps_by_sort(run)))


def shared_mix(baseline: Run, runs: list[Run]) -> Mix | None:
    """The baseline's mix of the sorts that all the runs have. None if each must keep its own."""
    sorts = [set(steps_by_sort(run)) for run in runs]
    shared = set.intersection(*sorts)
    # A server's steps follow from its requests. In any other job, other kinds of step are part of the change.
    is_alike = all(map(is_served, runs)) or all(each == shared for each in sorts)
    return _mix(baseline, shared) if shared and is_alike else None


def is_served(run: Run) -> bool:
    return any(step.is_served for step in run.steps)


def _mix(run: Run, sorts: set[Sort]) -> Mix:
    positions = steps_by_sort(run)
    time_ps = Counter(
        {sort: round(sum(run.steps[at].length_ps or 1 for at in own)) for sort, own in positions.items()}
    )
    steps = sum(len(positions[sort]) for sort in sorts)
    weights = {sort: len(positions[sort]) / steps for sort, _ in time_ps.most_common() if sort in sorts}
    return Mix(weights, sum(time_ps[sort] for sort in sorts) / (time_ps.total() or 1))
