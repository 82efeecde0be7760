"""Threads, where the work is large enough to pay for starting them."""

from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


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
