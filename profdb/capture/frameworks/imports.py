"""Waiting for the script to import a framework, so that the order and cost of its imports stay its own."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import Any


class ImportWatcher:
    """Calls back once for each of these modules: now if it is imported, else right after its import."""

    def __init__(
        self,
        names: Iterable[str],
        on_import: Callable[[str], None],
        before_import: Callable[[], None] = lambda: None,
    ) -> None:
        self._awaited, self._on_import, self._before_import = set(names), on_import, before_import
        sys.meta_path.insert(0, self)
        for name in sorted(self._awaited):
            if sys.modules.get(name):
                self._announce(name)

    def close(self) -> None:
        self._awaited.clear()
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._awaited:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec and hasattr(spec.loader, "exec_module"):
            execute = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                if module.__name__ in self._awaited:
                    self._before_import()
                execute(module)
                self._announce(module.__name__)

            spec.loader.exec_module = exec_module
        return spec

    def _announce(self, name: str) -> None:
        if name in self._awaited:
            self._awaited.remove(name)
            self._on_import(name)
