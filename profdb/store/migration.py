"""From format 1 (profdb 0.1) to format 2. Only runs' records change, and never a data file.

Format 1 may have secrets among the tags from a run's config, and its step time has another definition.
A reader migrates the records that it asks for, in memory. The first commit saves them all.
"""

import errno
import itertools
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
from msgspec.structs import replace

from profdb.model.errors import StoreError
from profdb.model.step_time import StepFigures, step_figures
from profdb.model.tables import conform
from profdb.model.tags import is_secret
from profdb.model.text import os_cause
from profdb.store import layout, parquet
from profdb.store.backend import Backend
from profdb.store.manifest import Manifest, RunRecord

# A command that asks for more runs is taken to want all, whose steps come from a bucket much faster together.
_ONE_BY_ONE = 32
_REMEMBERED_RUNS = 2**14


def migrate_on_reading(backend: Backend, manifest: Manifest) -> None:
    asked = itertools.count()

    def migrate(run: str, record: RunRecord) -> RunRecord:
        if next(asked) == _ONE_BY_ONE:
            _fetch(backend, [key for each in manifest for key in _step_keys(each, manifest.files(each))])
        return migrated(backend, run, record)

    manifest.migrate = migrate


def migrated(backend: Backend, run: str, record: RunRecord) -> RunRecord:
    """Doing it twice does no harm."""
    figures = _step_figures(backend, _step_keys(run, record.files))
    return replace(
        record,
        config_tags={key: value for key, value in record.config_tags.items() if not is_secret(key, value)},
        summary=replace(
            record.summary, step_time_ps=figures.step_time_ps, warm_up_steps=figures.warm_up_steps
        ),
    )


def _step_keys(run: str, files: dict[str, list[str]]) -> list[str]:
    return list(filter(layout.is_data_key, layout.data_keys(run, {"steps": files.get("steps", [])})))


def _step_figures(backend: Backend, keys: list[str]) -> StepFigures:
    if not keys:
        return StepFigures(None, [])
    root = _fetch(backend, keys)
    try:
        return _figures_of(tuple(root / key for key in keys))
    except parquet.UNREADABLE as error:
        # A missing or damaged file leaves the figures unknown. A fault that may pass must not.
        if isinstance(error, OSError) and error.errno not in (None, errno.ENOENT):
            raise _unreadable(backend, error) from error
        return StepFigures(None, [])


@lru_cache(_REMEMBERED_RUNS)
def _figures_of(paths: tuple[Path, ...]) -> StepFigures:
    """A data file never changes, and a served page asks again with every request."""
    return step_figures(pa.concat_tables(conform("steps", parquet.read(path), {}) for path in paths))


def _fetch(backend: Backend, keys: list[str]) -> Path:
    try:
        return backend.fetch(keys)
    except OSError as error:
        raise _unreadable(backend, error) from error


def _unreadable(backend: Backend, error: OSError) -> StoreError:
    return StoreError(f"Cannot read the steps in the store {backend.location}: {os_cause(error)}.")
