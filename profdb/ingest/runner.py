"""An ingest from end to end: plan every run, have its files read, and commit in batches."""

import itertools
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from profdb.ingest.discover import discover
from profdb.ingest.plan import Plan, conflict, plan_run
from profdb.ingest.request import Outcome, Request
from profdb.store.manifest import Manifest, RunRecord
from profdb.store.store import Store

if TYPE_CHECKING:
    from profdb.ingest.executors import Workers

# Takes the bytes read so far, and the bytes to read.
Progress = Callable[[int, int], None]

# Each commit rewrites the manifest, so runs that finish within this time share one.
_BATCH_SECONDS = 1.0
# Starting workers costs about as much as reading this, with each file counted as a megabyte more.
_POOL_PAYS_FROM_BYTES = 50 * 10**6


class _Finished(NamedTuple):
    plan: Plan
    outcome: Outcome
    record: RunRecord | None = None


def ingest(
    store: Store, request: Request, jobs: int | None, scheduler: str | None, progress: Progress
) -> Iterator[Outcome]:
    """Each run's outcome, once it is committed."""
    to_read, unchanged = [], []
    with store.snapshot() as stored:
        pass
    for found in discover(request, Path(store.location)):
        plan = found if isinstance(found, Outcome) else plan_run(found, stored.get(found.name), request)
        if isinstance(plan, Outcome):
            yield plan
        elif plan.reads is not None:
            to_read.append(plan)
        elif _updated(stored[plan.run.name], plan, request) == stored[plan.run.name]:
            yield Outcome(plan.run.name, "unchanged")
        else:
            unchanged.append(_Finished(plan, Outcome(plan.run.name, "unchanged")))
    yield from _commit(store, unchanged, request, None)
    if not to_read:
        return
    with store.staging() as staging, _workers(to_read, jobs, scheduler, staging) as workers:
        batch, opened = [], time.monotonic()
        for finished in _read(to_read, request, staging, workers, progress):
            batch.append(finished)
            if time.monotonic() - opened > _BATCH_SECONDS:
                yield from _commit(store, batch, request, staging)
                batch, opened = [], time.monotonic()
        yield from _commit(store, batch, request, staging)


def _workers(
    plans: list[Plan], jobs: int | None, scheduler: str | None, staging: Path
) -> AbstractContextManager["Workers"]:
    from profdb.ingest import executors

    if scheduler:
        return executors.dask_cluster(scheduler, staging)
    sizes = [file.size_bytes + 10**6 for plan in plans for file, _ in plan.reads or ()]
    if jobs is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        jobs = min(cores, 8) if sum(sizes) - max(sizes) > _POOL_PAYS_FROM_BYTES else 1
    jobs = min(jobs, len(sizes))
    return executors.local_pool(jobs) if jobs > 1 else executors.in_process()


def _read(
    plans: list[Plan], request: Request, staging: Path, workers: "Workers", progress: Progress
) -> Iterator[_Finished]:
    from profdb.ingest.assemble import assemble
    from profdb.ingest.executors import results_in_order
    from profdb.ingest.task import Task

    tasks = (
        Task(file, name, ordinal, staging, request.options)
        for plan in plans
        for ordinal, (file, name) in enumerate(plan.reads or ())
    )
    done, total = 0, sum(file.size_bytes for plan in plans for file, _ in plan.reads or ())
    progress(done, total)
    results = results_in_order(tasks, workers)
    for plan in plans:
        own = []
        for result in itertools.islice(results, len(plan.reads or ())):
            own.append(result)
            progress(done := done + result.file.size_bytes, total)
        yield _Finished(plan, *assemble(plan, own, staging, request.options))


def _commit(store: Store, batch: list[_Finished], request: Request, staging: Path | None) -> list[Outcome]:
    if all(each.outcome.status == "refused" for each in batch):
        return [each.outcome for each in batch]

    def change(manifest: Manifest) -> None:
        for plan, outcome, record in batch:
            # Another writer may have come first, so the run is judged again under the lock.
            if outcome.status != "refused" and (new := _reconciled(manifest, plan, outcome, record, request)):
                manifest[outcome.run] = new

    store.commit(change, staging)
    return [each.outcome for each in batch]


def _reconciled(
    current: Manifest, plan: Plan, outcome: Outcome, record: RunRecord | None, request: Request
) -> RunRecord | None:
    stored = current.get(outcome.run)
    if record is None:
        return _updated(stored, plan, request) if stored and stored.origin.paths == plan.run.paths else None
    if stored is None:
        return _updated(record, plan, request)
    states = {source.path: source.state for source in record.origin.sources}
    if not request.replace and (reason := conflict(stored, plan.run, states)):
        outcome.status, outcome.detail = "refused", reason
        return None
    outcome.status = "replaced"
    return _updated(replace(record, user_tags=stored.user_tags, user_date=stored.user_date), plan, request)


def _updated(record: RunRecord, plan: Plan, request: Request) -> RunRecord:
    return replace(
        record,
        origin=replace(record.origin, listing_digest=plan.run.listing_digest),
        config_tags=record.config_tags if plan.config_tags is None else plan.config_tags,
        user_tags=record.user_tags | request.tags,
        user_date=request.date or record.user_date,
    )
