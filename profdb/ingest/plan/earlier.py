"""What an earlier ingest made of a run's files, so that a run that has only gained files costs only those."""

from dataclasses import dataclass

import msgspec
import pyarrow as pa

from profdb.ingest.find.formats import Read
from profdb.ingest.read.parts import SMALL_ROWS, SUMMARIZED, FileResult, Part, Staged, TracedStep
from profdb.model.problems import Problem
from profdb.model.schema import JOB_TABLES
from profdb.model.tables import conform
from profdb.store import layout, parquet
from profdb.store.store import Store

# Each ingest writes these anew, for all of a run's files.
_OF_THE_RUN = ("sources", "problems", "clocks", *JOB_TABLES)


class _Profile(msgspec.Struct, array_like=True):
    """The fields of a `Part` that its rows do not hold."""

    richness: int
    framework: str | None
    host: str | None
    clock: tuple[int, int] | None
    piece: str | None
    identity: str | None
    rank: int | None
    world_size: int | None
    traced_steps: list[TracedStep]
    is_merged: bool = False
    repeats_history: bool = False
    work: tuple[int, int] | None = None


class _File(msgspec.Struct, array_like=True):
    format: str | None
    sha256: str | None
    profiles: list[_Profile]
    problems: list[Problem]


class _Note(msgspec.Struct):
    """It lies in the footer of the run's `sources`."""

    reading_digest: str
    next_ordinal: int
    # The readable ones, by path.
    files: dict[str, _File]
    # By table and stored file.
    rows: dict[str, dict[str, int]]


def note(results: list[FileResult], rows: dict[str, dict[str, int]], next_ordinal: int, digest: str) -> bytes:
    def profile(part: Part) -> _Profile:
        return _Profile(*(getattr(part, name) for name in _Profile.__struct_fields__))

    files = {
        each.file.path: _File(each.format, each.sha256, list(map(profile, each.parts)), each.problems)
        for each in results
        if each.readable and not any(part.may_grow for part in each.parts)
    }
    return msgspec.json.encode(_Note(digest, next_ordinal, files, rows))


@dataclass
class Earlier:
    _store: Store
    _run: str
    _rows: dict[str, dict[str, int]]
    # By path. Their parts have no rows.
    results: dict[str, FileResult]
    next_ordinal: int

    @classmethod
    def of(
        cls,
        store: Store,
        run: str,
        stored: dict[str, list[str]],
        reads: list[Read],
        unchanged: set[str],
        digest: str,
    ) -> "Earlier | None":
        """None unless all the rows in the run's `stored` files still hold."""
        try:
            [key] = layout.data_keys(run, {layout.RECORD_TABLE: stored.get(layout.RECORD_TABLE, [])})
            found = msgspec.json.decode(parquet.footer_note(store.fetched([key]) / key), type=_Note)
        except parquet.UNREADABLE:
            return None
        if (
            found.reading_digest != digest
            or not any(each.profiles for each in found.files.values())
            or {table: list(its) for table, its in found.rows.items()} != stored
            or not unchanged.issuperset(found.files)
            # A file and those that the profiler made from it are read together.
            or any(
                (read.file.path in found.files) != (original in found.files)
                for read in reads
                for original in read.originals
            )
        ):
            return None
        results = {}
        for file in (read.file for read in reads if read.file.path in found.files):
            own = found.files[file.path]
            result = results[file.path] = FileResult(file, own.format, own.sha256, problems=own.problems)
            for profile in own.profiles:
                facts = msgspec.structs.asdict(profile)
                result.parts.append(Part(file, **facts, sha256=own.sha256, is_cut=result.state == "cut"))
        return cls(store, run, found.rows, results, found.next_ordinal)

    def load_rows(self) -> bool:
        """Give the first part all stored rows. Large files stay as they are. False if a file is gone."""
        part = next(part for result in self.results.values() for part in result.parts)
        for table in self._rows.keys() - set(_OF_THE_RUN):
            small = []
            for name, rows in self._rows[table].items():
                if rows < SMALL_ROWS or table in SUMMARIZED:
                    small.append(name)
                else:
                    part.staged.append(Staged(table, name, rows, frozenset()))
            if keys := layout.data_keys(self._run, {table: small}):
                root = self._store.fetched(keys)
                try:
                    tables = [conform(table, parquet.read(root / key), {}) for key in keys]
                except parquet.UNREADABLE:
                    return False
                part.tables[table] = pa.concat_tables(tables)
        return True
