"""Keeping a profile's tables: the small ones in memory, and the large ones as Parquet files in staging."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa

from profdb.ingest.read.parts import SUMMARIZED, Staged
from profdb.ingest.read.places import Place, places_of
from profdb.store import parquet

# The tables of all a run's files meet in one process, so only small ones can.
_STAGED_FROM_BYTES = 250_000


def keep(
    batches: Iterable[tuple[str, pa.Table]], folder: Path, is_split: bool
) -> tuple[dict[str, pa.Table], list[Staged]]:
    """With `is_split`, each device's rows get a file of their own."""
    waiting: dict[str, list[pa.Table]] = defaultdict(list)
    with _Files(folder, is_split) as files:
        for name, batch in batches:
            waiting[name].append(batch)
            size_bytes = sum(each.get_total_buffer_size() for each in waiting[name])
            if name not in SUMMARIZED and size_bytes >= _STAGED_FROM_BYTES:
                files.write(name, _joined(waiting.pop(name)))
            del batch
        for name in waiting.keys() & {each.table for each in files.staged()}:
            files.write(name, _joined(waiting.pop(name)))
    return {name: _joined(its) for name, its in waiting.items()}, files.staged()


def _joined(batches: list[pa.Table]) -> pa.Table:
    return batches[0] if len(batches) == 1 else pa.concat_tables(batches).unify_dictionaries()


class _Files(ExitStack):
    def __init__(self, folder: Path, is_split: bool) -> None:
        super().__init__()
        self._folder, self._is_split = folder, is_split
        self._writers: dict[tuple[str, Place | None], parquet.Writer] = {}
        self._rows = Counter[tuple[str, Place | None]]()
        self._held = defaultdict[tuple[str, Place | None], set[Place]](set)

    def write(self, table: str, batch: pa.Table) -> None:
        codes, places = places_of(batch)
        for code, place in enumerate(places) if self._is_split else [(0, None)]:
            own, key = batch.filter(codes == code) if place and len(places) > 1 else batch, (table, place)
            if key not in self._writers:
                self._writers[key] = self.enter_context(parquet.writer(self._folder, own))
            self._writers[key].write(own)
            self._rows[key] += len(own)
            self._held[key].update([place] if place else places)

    def staged(self) -> list[Staged]:
        return [
            Staged(key[0], writer.name, self._rows[key], frozenset(self._held[key]))
            for key, writer in self._writers.items()
        ]
