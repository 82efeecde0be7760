"""Finding layers, ops, kernels and host calls by name, and following one over the runs."""

from itertools import groupby

from profdb.compare.trend import trend
from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError, QueryError, unknown
from profdb.query.results import Result
from profdb.query.session import Session
from profdb.web.history import series_of
from profdb.web.tables import report_rows, table


def names(session: Session, pattern: str | None = None, most_rows: int = 200) -> dict[str, Row]:
    """A table for each kind."""
    rows = report_rows(session, "names", pattern=pattern, limit=most_rows + 1)
    return {kind: table(list(own), most_rows) for kind, own in groupby(rows, lambda row: row.pop("kind"))}


def name_trend(session: Session, op: str | None, layer: str | None, run: str | None) -> Row:
    """Within the series of `run`, since the same name in another model is other work."""
    run = run or next(reversed(session.records), "")
    if run not in session.records:
        raise unknown("run", run, session.records)
    series = series_of(session, run)
    own = session.narrowed(series.runs if series else [run])
    found = {"series": series and series.title, "run": run}
    if by_step := _trend(own, "time", op, layer):
        return found | table(list(by_step)) | {"notes": by_step.notes}
    if totals := report_rows(own, "name-totals", op=op, layer=layer):
        return (
            found
            | table(totals)
            | {"notes": ["It runs in no counted step, so these are totals of each capture."]}
        )
    if memory := _trend(own, "memory", op, layer):
        return found | table(list(memory)) | {"notes": memory.notes}
    raise ProfdbError(f"Run {run} and the others of its series have nothing named {op or layer!r}.")


def _trend(session: Session, metric: str, op: str | None, layer: str | None) -> Result | None:
    try:
        return trend(session, metric, op, layer, None)
    except QueryError:
        raise
    except ProfdbError:
        # The runs do not have the name.
        return None
