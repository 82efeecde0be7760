"""The parts of the page, worked out from the store as it is now."""

import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from profdb.export.trace import write_trace
from profdb.model.aliases import Row
from profdb.model.errors import ProfdbError, unknown
from profdb.model.tags import Tags
from profdb.query.describe import describe_view
from profdb.query.selection import Runs, select_runs
from profdb.query.session import Session
from profdb.store.manifest import Manifest, RunRecord
from profdb.store.store import Store
from profdb.web.comparison import comparison
from profdb.web.content import outline
from profdb.web.history import histories
from profdb.web.page import as_json
from profdb.web.runs import run_details, run_figures, trees_with, whole_table
from profdb.web.search import name_trend, names
from profdb.web.timeline import answers as timeline
from profdb.web.timeline.choices import Choices, choices_in

_KEPT_ANSWERS = 64
_FAILED = b'"failed":'
_NO_RUNS = "The store has no runs yet. They appear here when `profdb ingest PATH` has stored them."
_NONE_CHOSEN = "No run of the store matches the server's `--run` and `--tag`. Those that do will appear here."

Asked = dict[str, str]


def _named(session: Session, asked: Asked) -> Session:
    if (run := asked.get("run", "")) not in session.records:
        raise unknown("run", run, session.records)
    return session.narrowed([run])


_PARTS: dict[str, Callable[[Session, Asked], object]] = {
    "figures": lambda session, asked: run_figures(_named(session, asked) if "run" in asked else session),
    "histories": lambda session, asked: histories(session),
    "details": lambda session, asked: run_details(_named(session, asked)).popitem()[1],
    "table": lambda session, asked: whole_table(_named(session, asked), asked.get("report", "")),
    "trees": lambda session, asked: trees_with(_named(session, asked), asked.get("layer")),
    "comparison": lambda session, asked: comparison(
        session, asked.get("base", ""), asked.get("new", ""), asked.get("metric")
    ),
    "names": lambda session, asked: names(session, asked.get("pattern")),
    "trend": lambda session, asked: name_trend(
        session, asked.get("op"), asked.get("layer"), asked.get("run")
    ),
    "timeline": lambda session, asked: timeline.opening(session, choices_in(asked)),
    "columns": lambda session, asked: describe_view(session.store, asked.get("view", "")).rows,
}
# Nobody asks for these twice, and they would push the others out.
_PASSING_PARTS: dict[str, Callable[[Session, Choices], object]] = {
    "bars": timeline.view,
    "hits": timeline.hits,
    "arguments": timeline.arguments,
}


@dataclass
class _Answer:
    """Those who ask while it is worked out wait for it."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    content: bytes | None = None


class LiveStore:
    """Each call sees one state of the store. Answers are kept until that changes."""

    def __init__(self, store: Store, runs: Runs, tags: Tags) -> None:
        self.store = store
        self._runs, self._tags = runs, tags
        self._answer_to = lru_cache(_KEPT_ANSWERS)(lambda *question: _Answer())

    def version(self) -> str:
        with self.store.snapshot() as stored:
            return self._version(stored)

    def outline(self) -> Row:
        with self.store.snapshot() as stored:
            return outline(self._chosen(stored)) | {
                "version": self._version(stored),
                "without_runs": _NONE_CHOSEN if len(stored) else _NO_RUNS,
            }

    def require_match(self) -> None:
        """In a store that has runs, a filter that matches none is likely a slip."""
        with self.store.snapshot() as stored:
            if len(stored):
                select_runs(stored, self._runs, self._tags)

    def run_names(self, pattern: str | None) -> list[str]:
        with self.store.snapshot() as stored:
            return list(select_runs(self._chosen(stored), pattern))

    def part(self, name: str, asked: Asked) -> bytes:
        if name not in _PARTS and name not in _PASSING_PARTS:
            raise unknown("part of the page", name, [*_PARTS, *_PASSING_PARTS])
        with self.store.snapshot() as stored:
            if name in _PASSING_PARTS:
                return as_json(_PASSING_PARTS[name](self._session(stored), choices_in(asked)))
            answer = self._answer_to(name, frozenset(asked.items()), self._version(stored))
            with answer.lock:
                content = answer.content or as_json(_PARTS[name](self._session(stored), asked))
                # A lost file can come back without any change to the manifest.
                answer.content = None if _FAILED in content else content
                return content

    def write_trace(self, asked: Asked, path: Path) -> None:
        with self.store.snapshot() as stored:
            write_trace(_named(self._session(stored), asked), path)

    def _session(self, stored: Manifest) -> Session:
        return Session(self.store, self._chosen(stored))

    def _chosen(self, stored: Manifest) -> dict[str, RunRecord]:
        """Runs come and go while the server is up, so a filter may match none."""
        records, chosen = dict(stored), dict[str, RunRecord]()
        for pattern in self._runs if isinstance(self._runs, list) else [self._runs]:
            with suppress(ProfdbError):
                chosen |= select_runs(records, pattern, self._tags)
        return select_runs(chosen)

    def _version(self, stored: Manifest) -> str:
        peaks = self.store.peaks_file()
        return hashlib.sha256(stored.encode() + (peaks.read_bytes() if peaks.exists() else b"")).hexdigest()
