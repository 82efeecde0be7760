"""An ingest from end to end: plan every run, have its files read, and commit in batches."""

import dataclasses
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from profdb.ingest.find.discover import discover
from profdb.ingest.plan.needs import Finished, Packed, Plan, conflict, plan_run, reading_digest
from profdb.ingest.request import Outcome, Request
from profdb.store.manifest import Manifest, RunRecord
from profdb.store.store import Store

# Takes the bytes read so far, and the bytes to read.
Progress = Callable[[int, int], None]

# Each commit rewrites the manifest, so runs that finish within this time share one.
_BATCH_SECONDS = 1.0


def ingest(
    store: Store, request: Request, jobs: int | None, scheduler: str | None, progress: Progress
) -> Iterator[Outcome]:
    """Each run's outcome, once it is committed."""
    waiting: list[Plan | Packed] = []
    unchanged = []
    with store.snapshot() as stored:
        pass
    for found in discover(request, Path(store.location)):
        plan = found if isinstance(found, Outcome) else plan_run(found, stored.get(found.name), request)
        if isinstance(plan, Outcome):
            yield plan
        elif isinstance(plan, Packed) or plan.reads:
            waiting.append(plan)
        elif plan.stored and _refreshed(plan.stored, plan, request) == plan.stored:
            yield Outcome(plan.run.name, "unchanged")
        else:
            unchanged.append(Finished(Outcome(plan.run.name, "unchanged"), plan))
    yield from _commit(store, unchanged, request, None)
    if not waiting:
        return
    from profdb.ingest.plan.earlier import Earlier
    from profdb.ingest.scheduling import read_runs, workers_for

    for each in waiting:
        if isinstance(each, Plan) and each.stored and each.unchanged:
            digest = reading_digest(request.options)
            each.earlier = Earlier.of(
                store, each.run.name, each.stored.files, each.reads, each.unchanged, digest
            )
    with store.staging() as staging, workers_for(waiting, jobs, scheduler, staging) as workers:
        batch, opened = [], time.monotonic()
        for finished in read_runs(waiting, request, staging, workers, progress):
            batch.append(finished)
            if time.monotonic() - opened > _BATCH_SECONDS:
                yield from _commit(store, batch, request, staging)
                batch, opened = [], time.monotonic()
        yield from _commit(store, batch, request, staging)


def _commit(store: Store, batch: list[Finished], request: Request, staging: Path | None) -> list[Outcome]:
    if all(each.outcome.status == "refused" for each in batch):
        return [each.outcome for each in batch]
    return store.commit(lambda manifest: [_entered(manifest, each, request) for each in batch], staging)


def _entered(manifest: Manifest, finished: Finished, request: Request) -> Outcome:
    """Another writer may have come first, so the run is judged again."""
    outcome, plan, record = finished
    if plan is None or outcome.status == "refused":
        return outcome
    stored = manifest.get(outcome.run)
    if record is None:
        if stored:
            manifest[outcome.run] = _refreshed(stored, plan, request)
        return outcome
    if (
        stored
        and not request.replace
        and (reason := conflict(stored.origin, plan.run, record.origin.sources))
    ):
        return dataclasses.replace(outcome, status="refused", detail=reason)
    if plan.stored and (_names(record) & _names(plan.stored)) - _names(stored):
        reason = "Another command changed it meanwhile. Ingest it again."
        return dataclasses.replace(outcome, status="refused", detail=reason)
    manifest[outcome.run] = record.with_users(stored, request.tags, request.date)
    return dataclasses.replace(outcome, status="replaced") if stored else outcome


def _names(record: RunRecord | None) -> set[str]:
    return {name for names in record.files.values() for name in names} if record else set()


def _refreshed(stored: RunRecord, plan: Plan, request: Request) -> RunRecord:
    """The record of a run whose profiles are unchanged, though they may have moved."""
    if plan.stored and stored.origin.sources == plan.stored.origin.sources:
        stored = replace(
            stored,
            origin=replace(stored.origin, paths=plan.run.paths, listing_digest=plan.run.listing_digest),
            config_tags=stored.config_tags if plan.config_tags is None else plan.config_tags,
        )
    return stored.with_users(stored, request.tags, request.date)
