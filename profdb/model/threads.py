"""Threads, where the work is large enough to pay for starting them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")
Item = TypeVar("Item")
# More than these wait for the one thread that gathers their results.
_MOST_CORES = 8


class _AtOnce(Executor):
    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


def helpers(count: int) -> Executor:
    """With none, the caller does each task as it submits it."""
    return ThreadPoolExecutor(count) if count else _AtOnce()


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(usable, _MOST_CORES)


def map_ahead(
    threads: Executor, function: Callable[[Item], T], items: Iterable[Item], ahead: int
) -> Iterator[T]:
    """`Executor.map`, with only so many results waiting."""
    running: deque[Future[T]] = deque()
    for item in items:
        running.append(threads.submit(function, item))
        if len(running) > ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
