"""Having the files of planned runs read, a run after another, while the workers run ahead."""

import itertools
import posixpath
import shutil
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path

from profdb.ingest.combine.assemble import assemble
from profdb.ingest.combine.counting import has_rivals
from profdb.ingest.find.files import File
from profdb.ingest.find.formats import Read
from profdb.ingest.plan.earlier import Earlier
from profdb.ingest.plan.needs import Finished, Packed, Plan, plan_packed
from profdb.ingest.read import executors
from profdb.ingest.read.executors import Workers, results_in_order
from profdb.ingest.read.parts import FileResult
from profdb.ingest.read.task import Task
from profdb.ingest.request import Outcome, Request
from profdb.model.errors import ReadError
from profdb.model.threads import cores
from profdb.readers import registry

# Starting workers costs about as much as reading this, with each file counted as a megabyte more.
_POOL_PAYS_FROM_BYTES = 50 * 10**6
# What an archive holds is not known yet, so it counts as this many files of its own size.
_FILES_PER_ARCHIVE = 8


def workers_for(
    waiting: list[Plan | Packed], jobs: int | None, scheduler: str | None, staging: Path
) -> AbstractContextManager[Workers]:
    if scheduler:
        return executors.dask_cluster(scheduler, staging)
    sizes = [
        size + 10**6
        for each in waiting
        for size in _sizes(each) * (_FILES_PER_ARCHIVE if isinstance(each, Packed) else 1)
    ]
    allowed = jobs or cores()
    pool_pays = jobs is not None or sum(sizes) - max(sizes, default=0) > _POOL_PAYS_FROM_BYTES
    at_once = min(allowed, len(sizes)) if pool_pays else 1
    return executors.local_pool(at_once) if at_once > 1 else executors.in_process(allowed)


def read_runs(
    waiting: list[Plan | Packed],
    request: Request,
    staging: Path,
    workers: Workers,
    progress: Callable[[int, int], None],
) -> Iterator[Finished]:
    done, total = 0, sum(sum(_sizes(each)) for each in waiting)
    progress(done, total)
    # Archives are unpacked only as the workers come to them, and cleared once their run is read.
    ahead, planned = itertools.tee(_planned(each, request, staging) for each in waiting)
    tasks = (task for plan, _ in ahead if isinstance(plan, Plan) for task in _tasks(plan, request, staging))
    reached = 0

    def within(size_bytes: int, fraction: float) -> None:
        nonlocal reached
        if (now := done + int(size_bytes * fraction)) > reached:
            progress(reached := now, total)

    if workers.is_here:
        # The size of an archive's member is no part of the total.
        tasks = (
            task if task.file.archive else task._replace(on_progress=partial(within, task.file.size_bytes))
            for task in tasks
        )
    results = results_in_order(tasks, workers)
    with ThreadPoolExecutor(4) as threads:
        for each, (plan, unpacked) in zip(waiting, planned, strict=True):
            if isinstance(plan, Outcome):
                finished = Finished(plan)
            elif not plan.reads:
                finished = Finished(Outcome(plan.run.name, "unchanged"), plan)
            else:
                own = []
                for result in itertools.islice(results, len(plan.new_reads)):
                    own.append(result)
                    progress(done := done + (0 if unpacked else result.file.size_bytes), total)
                _read_derived(plan, own, list(_tasks(plan, request, staging)), workers)
                if plan.earlier and not (own := _with_earlier(plan, plan.earlier, own)):
                    plan.earlier = None
                    tasks_again = list(_tasks(plan, request, staging))
                    own = list(results_in_order(tasks_again, workers))
                    _read_derived(plan, own, tasks_again, workers)
                outcome, record = assemble(plan, own, staging, request, threads)
                finished = Finished(outcome, plan, record)
            if unpacked:
                shutil.rmtree(unpacked)
                progress(done := done + sum(_sizes(each)), total)
            yield finished


def _with_earlier(plan: Plan, earlier: Earlier, new: list[FileResult]) -> list[FileResult]:
    """The results for all the run's files; none if they must all be read again."""
    by_path = earlier.results | {result.file.path: result for result in new}
    results = [by_path[read.file.path] for read in plan.reads]
    parts = [part for result in results for part in result.parts]
    return results if not has_rivals(parts) and earlier.load_rows() else []


def _sizes(waiting: Plan | Packed) -> list[int]:
    files = waiting.files if isinstance(waiting, Packed) else [read.file for read in waiting.new_reads]
    return [file.size_bytes for file in files]


def _planned(waiting: Plan | Packed, request: Request, staging: Path) -> tuple[Plan | Outcome, Path | None]:
    if isinstance(waiting, Plan):
        return waiting, None
    folder = staging / uuid.uuid4().hex
    folder.mkdir()
    return plan_packed(waiting, request, folder), folder


def _tasks(plan: Plan, request: Request, staging: Path) -> Iterator[Task]:
    formats = defaultdict[str, set[str]](set)
    companions = defaultdict[str, tuple[File, ...]](tuple)
    for file, its_formats, originals in plan.reads:
        formats[posixpath.dirname(file.path)].update(its_formats)
        for original in originals if file.location and not file.fault else ():
            companions[original] += (file,)
    first = plan.earlier.next_ordinal if plan.earlier else 0
    for ordinal, (file, its_formats, _) in enumerate(plan.new_reads, first):
        is_split = len(formats[posixpath.dirname(file.path)]) > 1
        yield Task(
            file,
            its_formats,
            ordinal,
            staging,
            plan.keeps_events,
            request.options,
            is_split,
            companions[file.path],
        )


def _read_derived(plan: Plan, results: list[FileResult], tasks: list[Task], workers: Workers) -> None:
    """Where a capture cannot be read, the files that the profiler made from it stand in."""
    failed = {result.file.path for result in results if not result.readable}
    again = {
        at: tasks[at]._replace(formats=formats, is_split=True)
        for at, read in enumerate(plan.new_reads)
        if read.originals and failed.issuperset(read.originals) and (formats := _derived_formats(read))
    }
    for at, result in zip(again, results_in_order(again.values(), workers), strict=True):
        results[at] = result
        for part in result.parts:
            part.piece = plan.new_reads[at].originals[0]


def _derived_formats(read: Read) -> tuple[str, ...]:
    with suppress(ReadError):
        return registry.formats_of(read.file.source()) if read.file.location else ()
    return ()
