"""Where the work of a history changed and stayed."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import groupby

from profdb.compare.baseline import ACCEPTED
from profdb.compare.series import Series
from profdb.query.session import Session


def work_edges(
    session: Session, series: Series, digests: Mapping[str, float | None], min_runs: int
) -> list[int]:
    """The positions of the runs with which other work, or other names, began."""
    by_work = _lasting_changes([digests.get(run) for run in series.runs], min_runs)
    by_names = _lasting_changes([step.units.tobytes() for step in series.steps], min_runs)
    accepted = (at for at, run in enumerate(series.runs) if at and ACCEPTED in session.records[run].tags)
    return sorted({*by_work, *by_names, *accepted})


def _lasting_changes(keys: Sequence[Hashable], min_runs: int) -> Iterator[int]:
    at, lasting = 0, list[Hashable]()
    for key, same in groupby(keys):
        length = len(list(same))
        if length >= min_runs:
            if at and lasting[-1:] != [key]:
                yield at
            lasting.append(key)
        at += length
