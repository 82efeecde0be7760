"""Speeding up the processes that profdb owns: the command and its workers."""

import atexit
import gc
import os
import sys
from importlib.abc import MetaPathFinder


class _NoPandas(MetaPathFinder):
    def find_spec(self, fullname: str, path: object = None, target: object = None) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError("profdb's own processes do without pandas", name=fullname)


def do_without_pandas() -> None:
    """Arrow and DuckDB import pandas if they can, which takes longer than most commands."""
    sys.meta_path.insert(0, _NoPandas())


def keep_freed_memory() -> None:
    """glibc keeps up to twice the largest block that it has freed, so later batches need no fresh pages."""
    bytes(2**24)


def share_freed_memory() -> None:
    """With an allocator of its own, Arrow takes fresh pages while those that numpy has freed lie unused."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def collect_rarely() -> None:
    """Imports and parsing make many objects and hardly any cycles, and the last collection frees nothing."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def switch_threads_often() -> None:
    """Each call into numpy or Arrow ends by waiting its turn behind any thread that runs plain Python."""
    sys.setswitchinterval(0.0005)
