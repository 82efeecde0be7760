"""From the results for a run's files to its stored tables and its record in the manifest."""

from collections import Counter, defaultdict
from concurrent.futures import Executor
from pathlib import Path

import pyarrow as pa

from profdb import readers
from profdb.ingest.combine.counting import counted_once, has_rivals
from profdb.ingest.combine.ranks import clock_rows, missing_ranks
from profdb.ingest.combine.summary import commonest, date_text, summarize
from profdb.ingest.plan import earlier
from profdb.ingest.plan.needs import Plan, kept_sources, options_digest, reading_digest
from profdb.ingest.read.parts import SMALL_ROWS, FileResult, Part
from profdb.ingest.request import Outcome, Request
from profdb.model.problems import HOLES
from profdb.model.profile import is_date
from profdb.model.tables import Row, conform, from_rows
from profdb.model.text import count
from profdb.store import layout, parquet
from profdb.store.manifest import Origin, RunRecord, SourceRecord, Summary, lone_entry

_COUNTED = {
    "op_metrics": "op",
    "events": "event",
    "allocations": "allocation",
    "embedding_tables": "embedding table",
}
_MOST_SMALL_FILES = 16
# A file that fails so may be readable next time, without having changed.
_PASSING_FAULTS = ("unreadable", "unsettled", "worker_died")


def assemble(
    plan: Plan, results: list[FileResult], staging: Path, request: Request, threads: Executor
) -> tuple[Outcome, RunRecord | None]:
    run = plan.run
    read = [part for result in results for part in result.parts]
    problems = plan.problems + [problem for result in results for problem in result.problems]
    if not read:
        return Outcome(run.name, "refused", "", run.as_typed(problems)), None
    parts, merging = counted_once(read, staging)
    missing, lacking = missing_ranks(read, results)
    problems += merging + lacking
    paths = {part.file.path for part in parts}
    used = [result for result in results if result.file.path in paths]
    # A hole in a file that another replaces is none of the run's.
    problems = [problem for problem in problems if problem.code not in HOLES or problem.path in paths]
    tables = _joined_tables(
        parts,
        sources=[_source_row(each, each.file.path in paths) for each in results],
        problems=[problem._asdict() | {"message": problem.sentence} for problem in problems],
        clocks=list(clock_rows(parts)),
    )
    sources = [SourceRecord(r.file.path, r.file.size_bytes, r.sha256, r.state) for r in results]
    summary = summarize(
        tables,
        [step for part in parts for step in part.traced_steps],
        commonest([part.framework for part in parts if part.framework]),
        _started_at(parts, used, None if request.replace else plan.stored, sources),
    )
    summary.missing_ranks = missing
    is_settled = not any(problem.code in _PASSING_FAULTS for problem in problems)
    options = options_digest(request.options) if is_settled else ""
    origin = Origin(
        run.paths, run.listing_digest, options, sources, readers.VERSION, readers.plug_in_versions()
    )
    rows = defaultdict(dict, {name: {layout.new_file_name(): len(table)} for name, table in tables.items()})
    for name, staged in _staged_files(parts, staging, threads).items():
        rows[name] |= staged
    files = {name: list(its) for name, its in rows.items()}
    record = RunRecord(summary, files, origin, plan.config_tags or {}).with_users(
        plan.stored, request.tags, request.date
    )

    # Where one file replaces another's rows, a further file can change which does.
    can_grow = plan.keeps_events == request.options.events and not has_rivals(read)
    next_ordinal = len(plan.new_reads) + (plan.earlier.next_ordinal if plan.earlier else 0)
    note = earlier.note(results, rows, next_ordinal, reading_digest(request.options)) if can_grow else b""

    def write(name: str) -> None:
        footer = (lone_entry(run.name, record), note) if name == layout.RECORD_TABLE else ()
        parquet.write(staging, tables[name], files[name][0], *footer)

    list(threads.map(write, tables))
    found = _found(parts, used, summary)
    detail = f"read again by newer readers: {found}" if plan.is_update else found
    if plan.earlier:
        detail = f"read {count(len(plan.new_reads), 'new file')}: {found}"
    return Outcome(run.name, "stored", detail, run.as_typed(problems)), record


def _staged_files(parts: list[Part], staging: Path, threads: Executor) -> dict[str, dict[str, int]]:
    """By table, with their rows. Each costs a query an opening, so many small ones become one."""
    by_table = defaultdict(list)
    for staged in (each for part in parts for each in part.staged):
        by_table[staged.table].append(staged)

    def names(table: str) -> dict[str, int]:
        small = {each.name: each.rows for each in by_table[table] if each.rows < SMALL_ROWS}
        if len(small) > _MOST_SMALL_FILES:
            small = {parquet.join(staging, list(small)): sum(small.values())}
        return {each.name: each.rows for each in by_table[table] if each.rows >= SMALL_ROWS} | small

    return dict(zip(by_table, threads.map(names, by_table), strict=True))


def _joined_tables(parts: list[Part], **listed: list[Row]) -> dict[str, pa.Table]:
    pieces = defaultdict(
        list, {name: [conform(name, from_rows(rows), {})] for name, rows in listed.items() if rows}
    )
    for part in parts:
        for name, table in part.tables.items():
            pieces[name].append(table)
    # Parquet gives up its dictionary when a column's changes.
    return {name: pa.concat_tables(its).unify_dictionaries() for name, its in pieces.items()}


def _source_row(result: FileResult, used: bool) -> Row:
    file = result.file
    return {
        "path": file.path,
        "format": result.format,
        "sha256": result.sha256,
        "size_bytes": file.size_bytes,
        "used": used,
    }


def _started_at(
    parts: list[Part], used: list[FileResult], stored: RunRecord | None, sources: list[SourceRecord]
) -> str:
    if clocks := [part.clock[0] for part in parts if part.clock and is_date(part.clock[0])]:
        return date_text(min(clocks))
    # A new checkout or copy gives old files new dates.
    if stored and stored.origin.paths and kept_sources(stored.origin, sources):
        return stored.summary.started_at
    return date_text(min(result.file.modified_ns for result in used))


def _found(parts: list[Part], used: list[FileResult], summary: Summary) -> str:
    formats = dict.fromkeys(name for result in used for name in (result.format or "").split(" + "))
    facts = [" + ".join(formats), summary.framework, summary.device_type]
    hosts = {part.host for part in parts if part.host}
    facts.append(count(len(hosts), "host") if len(hosts) > 1 else None)
    facts.append(count(summary.steps, "step") if summary.steps else None)
    rows = Counter[str]()
    for part in parts:
        for name, length in [
            *((n, len(t)) for n, t in part.tables.items()),
            *((s.table, s.rows) for s in part.staged),
        ]:
            rows[name] += length
    facts += [count(rows[table], noun) for table, noun in _COUNTED.items() if rows[table]]
    return ", ".join(filter(None, facts))
