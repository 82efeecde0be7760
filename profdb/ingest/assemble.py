"""From the results for a run's files to its record in the manifest."""

import statistics
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

from profdb.ingest.captures import DESCRIPTIVE_TABLES, count_once
from profdb.ingest.parts import Clock, FileResult, Part
from profdb.ingest.plan import Plan, options_digest
from profdb.ingest.request import Outcome, ReadOptions
from profdb.model.problems import Problem
from profdb.model.profile import is_date
from profdb.model.tables import Row, conform, from_rows
from profdb.model.text import count, utc_text
from profdb.store import parquet
from profdb.store.manifest import Origin, RunRecord, SourceRecord, Summary

_COUNTED = {
    "op_metrics": "op",
    "events": "event",
    "allocations": "allocation",
    "embedding_tables": "embedding table",
}


def assemble(
    plan: Plan, results: list[FileResult], staging: Path, options: ReadOptions
) -> tuple[Outcome, RunRecord | None]:
    run = plan.run
    parts = [part for result in results for part in result.parts]
    problems = plan.problems + [problem for result in results for problem in result.problems]
    if not parts:
        return Outcome(run.name, "refused", "", run.as_typed(problems)), None
    brought = {id(part): set(part.files) for part in parts}
    problems += count_once(parts, staging)
    parts = [
        part
        for part in parts
        if set(part.files) - set(DESCRIPTIVE_TABLES) or set(part.files) == brought[id(part)]
    ]
    used = {part.path for part in parts}
    files: dict[str, list[str]] = defaultdict(list)
    for part in parts:
        for table, names in part.files.items():
            files[table] += names
    listed = {"sources": [_source_row(each, each.file.path in used) for each in results]}
    listed["problems"] = [problem._asdict() | {"message": problem.sentence} for problem in problems]
    for table, rows in listed.items():
        if rows:
            files[table] = [parquet.write(staging, [conform(table, from_rows(rows), {})])]
    summary = _summary(parts, [result for result in results if result.file.path in used], problems)
    sources = [SourceRecord(r.file.path, r.file.size_bytes, r.sha256, r.state) for r in results]
    # A file that could not be read may be readable next time, without having changed.
    settled = not any(problem.code in ("unreadable", "unsettled", "worker_died") for problem in problems)
    origin = Origin(run.paths, run.listing_digest, options_digest(options) if settled else "", sources)
    found = _found(parts, [result.format for result in results if result.file.path in used], summary)
    record = RunRecord(summary, dict(files), origin, plan.config_tags or {})
    return Outcome(run.name, "stored", found, run.as_typed(problems)), record


def _source_row(result: FileResult, used: bool) -> Row:
    file = result.file
    return {
        "path": file.path,
        "format": result.format,
        "sha256": result.sha256,
        "size_bytes": file.size_bytes,
        "used": used,
    }


def _summary(parts: list[Part], results: list[FileResult], problems: list[Problem]) -> Summary:
    clocks = [part.clock[0] for part in parts if part.clock and is_date(part.clock[0])]
    started_ns = min(clocks or [result.file.modified_ns for result in results])
    measures = {measure for part in parts for measure in part.measures}
    device_types = [name for part in parts for name in part.device_types]
    return Summary(
        started_at=utc_text(datetime(1970, 1, 1) + timedelta(microseconds=started_ns // 1000)),
        ingested_at=utc_text(datetime.now(UTC)),
        framework=_commonest([part.framework for part in parts if part.framework]),
        device_type=_commonest([name for name in device_types if name != "CPU"] or device_types),
        side=next((side for side in ("device", "host") if side in measures), None),
        steps=_step_count(parts),
        step_time_ps=_step_time(parts),
        errors=sum(problem.severity == "error" for problem in problems),
    )


def _commonest(names: list[str]) -> str | None:
    return statistics.mode(names) if names else None


def _step_count(parts: list[Part]) -> int | None:
    """Devices and hosts share their steps. Captures that each count from zero do not."""
    by_clock: dict[Clock, Counter[int]] = defaultdict(Counter)
    for part in parts:
        for clock, numbers in part.steps.items():
            by_clock[clock].update(numbers)
    by_side: dict[str, Counter[int]] = defaultdict(Counter)
    for (side, _, _), numbers in by_clock.items():
        by_side[side] |= numbers
    return max((numbers.total() for numbers in by_side.values()), default=None)


def _step_time(parts: list[Part]) -> int | None:
    """From start to start where that is known, since the time between steps is lost to training too."""
    for side, kind in (("device", 0), ("host", 0), ("device", 1), ("host", 1)):
        if times := [time for part in parts for time in part.step_times_ps.get(side, ((), ()))[kind]]:
            return round(statistics.median(times))
    return None


def _found(parts: list[Part], formats: list[str], summary: Summary) -> str:
    facts = [" + ".join(dict.fromkeys(formats)), summary.framework, summary.device_type]
    hosts = {part.host for part in parts if part.host}
    facts.append(count(len(hosts), "host") if len(hosts) > 1 else None)
    facts.append(count(summary.steps, "step") if summary.steps else None)
    for table, noun in _COUNTED.items():
        rows = sum(part.row_counts[table] for part in parts if table in part.files)
        facts.append(count(rows, noun) if rows else None)
    return ", ".join(filter(None, facts))
