"""One window, from the preparation of its profiler to its files."""

from __future__ import annotations

import shutil
import threading
from contextlib import ExitStack
from pathlib import Path
from time import time_ns
from typing import Any

from ..folder.files import FORMAT, WINDOW_SUFFIX, rank_file, write_whole
from ..frameworks.profiler import GraphBreak, Profiler
from ..lines.following import following
from ..lines.own_code import own_modules
from ..lines.sources import LineTable, Sources
from ..lines.stamps import Stamps
from ..secrets.masking import masked
from .limits import Limits


class Window:
    def __init__(self, profiler: Profiler, scratch: Path, first_step: int, sources: Sources | None) -> None:
        """Without `sources`, it records nothing of the user's code."""
        self.profiler, self.first_step = profiler, first_step
        self.thread = threading.get_ident()
        self._scratch, self._sources = scratch, sources
        self._edges_ns: list[int] = []
        self._stamps, self._following = Stamps(), ExitStack()
        self._is_stopped = False
        scratch.mkdir(parents=True, exist_ok=True)
        profiler.prepare(scratch)
        self.limits = Limits()

    @property
    def steps(self) -> int:
        """Those that are complete."""
        return max(len(self._edges_ns) - 1, 0)

    def can_stop(self) -> bool:
        return self.thread == threading.get_ident() and self.profiler.can_stop()

    def start(self) -> None:
        self.profiler.wait_for_devices()
        self.profiler.start()
        if self._sources:
            self._following.enter_context(following(self._stamps))
        self._begin_step(self.first_step)

    def next_step(self) -> None:
        self.profiler.end_step(is_last=False)
        self._begin_step(self.first_step + len(self._edges_ns))

    def end_last_step(self) -> None:
        self.profiler.end_step(is_last=True)
        self._edges_ns.append(time_ns())
        self.stop_following()
        self.profiler.wait_for_devices()

    def stop_following(self) -> None:
        self._following.close()

    def stop(self, detach: bool = False) -> None:
        self.stop_following()
        if not self._is_stopped:
            self._is_stopped = True
            self.profiler.stop(detach)

    def save(self, folder: Path, rank: int, facts: dict[str, str]) -> None:
        trace = self.profiler.export()
        content = {"format": FORMAT, **facts, "first_step": self.first_step, "step_edges_ns": self._edges_ns}
        folder.mkdir(parents=True, exist_ok=True)
        write_whole(rank_file(folder, rank, WINDOW_SUFFIX), content | self._code(trace))
        trace.replace(rank_file(folder, rank, self.profiler.suffix))

    def close(self) -> None:
        try:
            self.stop()
        finally:
            self.profiler.release()
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _begin_step(self, number: int) -> None:
        self.limits.begin_step()
        self.profiler.begin_step(number)
        self._edges_ns.append(time_ns())

    def _code(self, trace: Path) -> dict[str, Any]:
        breaks = self.profiler.graph_breaks()
        if not self._sources:
            return {"files": [], "lines": [], "threads": [], "graph_breaks": _graph_breaks(breaks, None)}
        table = LineTable(self._sources)
        threads = self._stamps.threads(self._edges_ns[0], self._edges_ns[-1], table.index)
        graph_breaks = _graph_breaks(breaks, table)
        if self.profiler.names_lines:
            table.add_lines_named_by(trace)
        return table.content() | {"threads": threads, "graph_breaks": graph_breaks}


def _graph_breaks(breaks: list[GraphBreak], table: LineTable | None) -> list[dict[str, Any]]:
    """One for each place."""
    own = set(own_modules() if breaks else ())
    found: dict[tuple[int | None, str], dict[str, Any]] = {}
    for reason, stack in breaks:
        lines = [(path, number) for path, number in stack if path in own]
        line = table.index(*lines[-1]) if table and lines else None
        path, number = stack[-1]
        place = f"{table.name(path) if table and path in own else path.rpartition('-packages/')[2]}:{number}"
        found.setdefault((line, place), {"line": line, "place": place, "reason": masked(reason)})
    return list(found.values())
