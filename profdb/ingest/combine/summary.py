"""What the manifest says about a run, worked out from its tables."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from profdb.ingest.read.parts import SUMMARIZED, TracedStep, traced_steps
from profdb.model.problems import HOLES
from profdb.model.profile import CPU
from profdb.model.step_time import StepFigures, step_figures
from profdb.model.tables import CODED_TEXT, conform
from profdb.model.text import utc_text
from profdb.store import parquet
from profdb.store.manifest import Origin, RunRecord, SourceRecord, Summary

# For the files of a run whose record is lost. No table names the framework, but these show it.
_FRAMEWORK_SIGNS = {"pytorch": ("op", "aten::"), "jax": ("scope", "jit(")}


def summarize(
    tables: Mapping[str, pa.Table], traced: list[TracedStep], framework: str | None, started_at: str
) -> Summary:
    device_types = [name for (name,) in _rows(tables, "devices", "device_type") if name]
    timed = step_figures(_decoded(tables["steps"])) if "steps" in tables else StepFigures(None, [])
    return Summary(
        started_at=started_at,
        ingested_at=utc_text(datetime.now(UTC)),
        framework=framework,
        device_type=commonest([name for name in device_types if name != CPU] or device_types),
        side=_side(tables["op_metrics"]) if "op_metrics" in tables else None,
        steps=_step_count(tables, traced),
        step_time_ps=timed.step_time_ps,
        warm_up_steps=timed.warm_up_steps,
        errors=sum(severity == "error" for (severity,) in _rows(tables, "problems", "severity")),
        has_holes=any(code in HOLES for (code,) in _rows(tables, "problems", "code")),
    )


def record_of_files(paths: dict[str, list[Path]]) -> RunRecord:
    """The record of a run of which only the stored files are left. Its date is theirs."""
    tables = {
        name: pa.concat_tables(conform(name, parquet.read(path), {}) for path in paths[name])
        for name in (*SUMMARIZED, "sources", "allocations")
        if name in paths
    }
    findings = set(_rows(tables, "problems", "path", "code"))
    failed = {path for path, severity in _rows(tables, "problems", "path", "severity") if severity != "info"}
    sources = []
    for path, size, sha256, used in _rows(tables, "sources", "path", "size_bytes", "sha256", "used"):
        state = (
            "unreadable" if path in failed and not used else "cut" if (path, "cut") in findings else "whole"
        )
        sources.append(SourceRecord(path, size, sha256, state))
    started_at = date_text(paths["sources"][0].stat().st_mtime_ns)
    summary = summarize(tables, traced_steps(tables), _shown_framework(tables), started_at)
    summary.missing_ranks = sum(code == "missing_ranks" for _, code in findings)
    files = {table: [path.name for path in its] for table, its in paths.items()}
    return RunRecord(summary, files, Origin([], "", "", sources))


def date_text(moment_ns: int) -> str:
    return utc_text(datetime(1970, 1, 1) + timedelta(microseconds=moment_ns // 1000))


def commonest(names: list[str]) -> str | None:
    return statistics.mode(names) if names else None


def _rows(tables: Mapping[str, pa.Table], name: str, *columns: str) -> Iterable[tuple[Any, ...]]:
    if name not in tables:
        return ()
    chosen = _decoded(tables[name].select(columns))
    return zip(*(column.to_pylist() for column in chosen.columns), strict=True)


def _decoded(table: pa.Table) -> pa.Table:
    """Arrow turns plain text into Python's many times faster than coded text."""
    return table.cast(
        pa.schema(each.with_type(pa.string()) if each.type == CODED_TEXT else each for each in table.schema)
    )


def _side(ops: pa.Table) -> str | None:
    is_timed = pc.or_(ops["self_time_ps"].is_valid(), ops["time_share"].is_valid())
    sides = ops["side"].filter(is_timed).unique().to_pylist()
    return next((side for side in ("device", "host") if side in sides), None)


def _step_count(tables: Mapping[str, pa.Table], traced: list[TracedStep]) -> int | None:
    """Devices and hosts share their steps. Captures that each count from zero do not."""
    steps = [
        *_rows(tables, "steps", "side", "host", "device", "step"),
        *(("memory", *each) for each in traced),
    ]
    by_place: dict[tuple[str, ...], Counter[int]] = defaultdict(Counter)
    for *place, step in steps:
        by_place[tuple(place)][step] += 1
    by_side: dict[str, Counter[int]] = defaultdict(Counter)
    for (side, _, _), numbers in by_place.items():
        by_side[side] |= numbers
    return max((numbers.total() for numbers in by_side.values()), default=None)


def _shown_framework(tables: Mapping[str, pa.Table]) -> str | None:
    for framework, (column, sign) in _FRAMEWORK_SIGNS.items():
        if any(sign in (text or "") for (text,) in _rows(tables, "op_metrics", column)):
            return framework
    return None
