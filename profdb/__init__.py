"""An embedded SQL store for the profiles of ML training runs."""

import os
import sys

from profdb.capture import Capture, capture
from profdb.database import Database
from profdb.ingest.request import IngestError, Outcome
from profdb.model import errors, problems
from profdb.model.errors import ProfdbError, QueryError, StoreError
from profdb.query import results
from profdb.query.results import Result
from profdb.render import notebook_text

__all__ = [
    "Capture",
    "Database",
    "IngestError",
    "Outcome",
    "ProfdbError",
    "QueryError",
    "Result",
    "StoreError",
    "capture",
    "open",
]

Result.as_text = notebook_text
# Programs import the classes that the interface returns and raises under these shorter names.
sys.modules.update({"profdb.errors": errors, "profdb.problems": problems, "profdb.results": results})


def open(path: str | os.PathLike[str] | None = None) -> Database:
    """The store at `path`, else at `PROFDB_STORE`, else at `.profdb`. The first ingest creates it."""
    return Database(path or os.environ.get("PROFDB_STORE") or ".profdb")
