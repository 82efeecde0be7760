"""An embedded SQL store for the profiles of ML training runs."""

import os
from typing import TYPE_CHECKING

from profdb.errors import ProfdbError, QueryError, StoreError
from profdb.ingest.request import IngestError, Outcome
from profdb.results import Result

if TYPE_CHECKING:
    from profdb.database import Database

__all__ = ["IngestError", "Outcome", "ProfdbError", "QueryError", "Result", "StoreError", "open"]


def open(path: str | os.PathLike[str] | None = None) -> "Database":
    """The store at `path`, else at `PROFDB_STORE`, else at `.profdb`. The first ingest creates it."""
    from profdb.database import Database

    return Database(path or os.environ.get("PROFDB_STORE") or ".profdb")
