"""Where the work of a history changed and stayed."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby

from profdb.compare.baseline import ACCEPTED
from profdb.compare.series import Series
from profdb.query.session import Session

# Calls that only some steps make depend on which steps were captured.
_DIGESTS = """
    with sizes as (
        select run, side, device_steps, device_steps // devices as run_steps
        from _divisors semi join runs using (run, side)
    )

    select
        run,
        sum((hash(op, layer, coalesce(shape_pattern, shapes), dtypes) >> 40)::bigint * calls) / max(device_steps)
    from stored.op_shapes join sizes using (run, side)
    where steps > 0 and (shape_pattern is not null or (steps >= run_steps and calls % steps = 0))
    group by run
"""


def work_digests(session: Session) -> dict[str, float]:
    """Equal for runs that do the same work under the same names."""
    return dict(session.rows(_DIGESTS))


def work_edges(session: Session, series: Series, digests: dict[str, float], min_runs: int) -> list[int]:
    """The positions of the runs with which other work, or other names, began."""
    by_work = _lasting_changes([digests.get(run) for run in series.runs], min_runs)
    by_names = _lasting_changes([member.units.tobytes() for member in series.members], min_runs)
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
