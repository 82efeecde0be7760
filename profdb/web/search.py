"""Finding layers, ops and kernels by name, and following one over the runs."""

from itertools import groupby

from profdb.compare.trend import trend
from profdb.model.aliases import Row
from profdb.query.session import Session
from profdb.web.tables import report_rows, table


def names(session: Session, pattern: str | None = None, most_rows: int = 200) -> dict[str, Row]:
    """A table for each kind."""
    rows = report_rows(session, "names", pattern=pattern, limit=most_rows + 1)
    return {kind: table(list(own), most_rows) for kind, own in groupby(rows, lambda row: row.pop("kind"))}


def name_trend(session: Session, op: str | None, layer: str | None) -> Row:
    result = trend(session, None, op, layer, None)
    return table(list(result)) | {"notes": result.notes, "empty": result.presentation.empty}
