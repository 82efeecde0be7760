"""Finding layers, ops, kernels and host calls by name, and following one over the runs."""

from itertools import groupby

from profdb.compare.trend import trend
from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError, QueryError, unknown
from profdb.query.results import Result
from profdb.query.session import Session
from profdb.web.history import histories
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
    series = next((each for each in histories(session) if run in each["runs"]), None)
    own = session.narrowed(series["runs"] if series else [run])
    found = {"series": series and series["title"], "run": run}
    # A name that takes no time can still ask for memory.
    for metric in ("time", "memory"):
        if result := _trend(own, metric, op, layer):
            return found | table(list(result)) | {"notes": result.notes}
    return found | table([])


def _trend(session: Session, metric: str, op: str | None, layer: str | None) -> Result | None:
    try:
        return trend(session, metric, op, layer, None)
    except QueryError:
        raise
    except ProfdbError:
        # The runs do not have the name.
        return None
