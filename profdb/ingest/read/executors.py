"""Where tasks run: in this process, in local workers, or on a Dask cluster."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from profdb.ingest.read.parts import FileResult
from profdb.ingest.read.startup import do_without_pandas, keep_freed_memory, switch_threads_often
from profdb.ingest.read.task import Task, fail, run_task
from profdb.io.source import SpareWorkers
from profdb.model.errors import ProfdbError, ReadError
from profdb.model.threads import helpers


class Workers(NamedTuple):
    submit: Callable[[Task], "Future[FileResult]"]
    # How many tasks to keep under way.
    window: int
    # What a future raises when its worker has died.
    deaths: tuple[type[BaseException], ...] = ()
    # Whether tasks run in this process.
    is_here: bool = False


def results_in_order(tasks: Iterable[Task], workers: Workers) -> Iterator[FileResult]:
    running: deque[tuple[Task, Future[FileResult]]] = deque()
    for task in tasks:
        running.append((task, workers.submit(task)))
        if len(running) >= workers.window:
            yield _result(*running.popleft(), workers)
    while running:
        yield _result(*running.popleft(), workers)


def _result(task: Task, future: "Future[FileResult]", workers: Workers) -> FileResult:
    # A dying worker takes other tasks with it, so each gets further tries.
    for _ in range(2):
        try:
            return future.result()
        except workers.deaths:
            future = workers.submit(task)
    try:
        return future.result()
    except workers.deaths:
        message = "ended the worker that read it three times, probably for lack of memory. Try --jobs 1."
        return fail(task.result(), ReadError(message, "worker_died"))


@contextmanager
def in_process(spare_jobs: int) -> Iterator[Workers]:
    """One file after another. A reader may share out the parts of a large one among `spare_jobs` processes."""
    spare = SpareWorkers(spare_jobs, _pool_for_parts) if spare_jobs > 1 else None

    def submit(task: Task) -> "Future[FileResult]":
        future: Future[FileResult] = Future()
        future.set_result(run_task(task, spare))
        return future

    yield Workers(submit, 1, is_here=True)


@contextmanager
def _pool_for_parts(jobs: int) -> Iterator[Executor]:
    import multiprocessing

    # A caller that is itself a pool's worker may start no process.
    if multiprocessing.current_process().daemon:
        yield helpers(0)
        return
    pool = _new_pool(jobs)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _new_pool(jobs: int) -> Any:
    # Unlike the standard pool, loky neither forks a threaded process nor imports the caller's script again.
    from loky import ProcessPoolExecutor

    return ProcessPoolExecutor(jobs, initializer=_prepare_worker, initargs=(os.getpid(),))


@contextmanager
def local_pool(jobs: int) -> Iterator[Workers]:
    pool = _new_pool(jobs)

    def submit(task: Task) -> "Future[FileResult]":
        nonlocal pool
        try:
            future: Future[FileResult] = pool.submit(run_task, task)
        except BrokenExecutor:
            pool = _new_pool(jobs)
            future = pool.submit(run_task, task)
        return future

    try:
        yield Workers(submit, 8 * jobs, (BrokenExecutor,))
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def dask_cluster(address: str, staging: Path) -> Iterator[Workers]:
    try:
        import distributed
    except ImportError as error:
        raise ProfdbError(
            '--scheduler needs the dask extra: run `pip install ".[dask]"` in the checkout.'
        ) from error
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ProfdbError(f"Cannot reach the Dask scheduler at {address}: {error}") from error
    with client:
        sees_store = client.run(os.path.isdir, os.fspath(staging))
        if not sees_store:
            raise ProfdbError(f"The Dask scheduler at {address} has no workers.")
        if blind := [worker for worker, sees in sees_store.items() if not sees]:
            raise ProfdbError(f"The Dask worker {blind[0]} does not share the store's file system.")
        executor = client.get_executor(pure=False)
        deaths = distributed.KilledWorker, CancelledError
        try:
            yield Workers(
                lambda task: executor.submit(run_task, task), 4 * sum(client.nthreads().values()), deaths
            )
        finally:
            executor.shutdown(wait=False)


def _prepare_worker(parent: int) -> None:
    import signal

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    do_without_pandas()
    keep_freed_memory()
    switch_threads_often()

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
