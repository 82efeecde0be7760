"""Where things lie in a store. A key is a path from the store's top."""

import hashlib
import re
import uuid
from collections.abc import Mapping
from urllib.parse import quote, unquote

MANIFEST = "manifest"
# The user's own peaks for accelerators.
PEAKS = "peaks.csv"
# A team's own reports.
QUERIES = "queries"
PRIVATE = "_private"
# One note per commit, naming the files that it may have left behind.
NOTES = f"{PRIVATE}/notes"
NOTE_FILES = f"{NOTES}/*.json"
# A copy of each run's manifest entry.
COPIES = f"{PRIVATE}/records"
COPY_FILES = f"{COPIES}/*.json"
DATA_FILES = "*/run=*/*.parquet"
# Every run has one file of this table, and its footer holds the run's record.
RECORD_TABLE = "sources"
RECORD_FILES = f"{RECORD_TABLE}/run=*/*.parquet"

_LONGEST_ENCODED_NAME = 240
# Percent-encoding never writes this, so it cannot come from a run's name.
SHORTENED = "+"


def partition_name(run: str) -> str:
    encoded = quote(run, safe="")
    if len(encoded) > _LONGEST_ENCODED_NAME:
        encoded = quote(run[:16], safe="") + SHORTENED + _digest(run)
    return f"run={encoded}"


def run_of(key: str) -> str:
    """The run in whose folder a data file lies. A shortened name stays so."""
    return unquote(key.split("/")[1].removeprefix("run="))


def data_keys(run: str, files: Mapping[str, list[str]]) -> list[str]:
    partition = partition_name(run)
    return [f"{table}/{partition}/{name}" for table, names in files.items() for name in names]


def is_data_key(key: str) -> bool:
    return re.fullmatch(r"\w+/run=[^/]+/[^/]+\.parquet", key) is not None


def is_users_key(key: str) -> bool:
    return key == PEAKS or re.fullmatch(rf"{QUERIES}/[^/.][^/]*\.sql", key) is not None


def is_foreign(names: set[str]) -> bool:
    """Whether a place with these entries at its top is something other than a store."""
    return bool(names - {"lost+found", PEAKS, QUERIES}) and names.isdisjoint({MANIFEST, PRIVATE})


def copy_key(run: str) -> str:
    return f"{COPIES}/{_digest(run)}.json"


def new_file_name() -> str:
    return f"{uuid.uuid4().hex[:20]}.parquet"


def _digest(run: str) -> str:
    return hashlib.sha256(run.encode()).hexdigest()[:32]
