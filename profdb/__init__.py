"""An embedded SQL store for the profiles of ML training runs."""

import os

from profdb.capture import Capture, capture
from profdb.database import Database
from profdb.ingest.request import IngestError, Outcome
from profdb.model.errors import ProfdbError, QueryError, StoreError
from profdb.model.problems import Problem
from profdb.query.results import Result
from profdb.store.store import DEFAULT_PLACE

__all__ = [
    "Capture",
    "Database",
    "IngestError",
    "Outcome",
    "Problem",
    "ProfdbError",
    "QueryError",
    "Result",
    "StoreError",
    "capture",
    "open",
]


def open(path: str | os.PathLike[str] | None = None) -> Database:
    """The store at `path`, else at `PROFDB_STORE`, else at `.profdb`. The first ingest creates it."""
    return Database(path or os.environ.get("PROFDB_STORE") or DEFAULT_PLACE)
