"""Keeping slow imports out of the processes that profdb owns: the command and its workers."""

import sys
from importlib.abc import MetaPathFinder


class _NoPandas(MetaPathFinder):
    def find_spec(self, fullname: str, path: object = None, target: object = None) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError("profdb's own processes do without pandas", name=fullname)


def do_without_pandas() -> None:
    """Arrow and DuckDB import pandas if they can, which takes longer than most commands."""
    sys.meta_path.insert(0, _NoPandas())
