"""The parts of the page, worked out from the store as it is now."""

import hashlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

from profdb.model.aliases import Row
from profdb.model.errors import unknown
from profdb.model.tags import Tags
from profdb.query.selection import Runs, select_runs
from profdb.query.session import Session
from profdb.store.manifest import Manifest, RunRecord
from profdb.store.store import Store
from profdb.web.comparison import comparison
from profdb.web.content import outline
from profdb.web.history import histories
from profdb.web.page import as_json
from profdb.web.runs import run_details, run_figures
from profdb.web.search import name_trend, names

_KEPT_ANSWERS = 64

Asked = Callable[[str], str | None]


def _named(session: Session, run: str | None) -> Session:
    if run not in session.records:
        raise unknown("run", run or "", session.records)
    return session.narrowed([run])


_PARTS: dict[str, Callable[[Session, Asked], object]] = {
    "figures": lambda session, asked: run_figures(_named(session, asked("run")) if asked("run") else session),
    "histories": lambda session, asked: histories(session),
    "details": lambda session, asked: run_details(_named(session, asked("run"))).popitem()[1],
    "comparison": lambda session, asked: comparison(
        session, asked("base") or "", asked("new") or "", asked("metric")
    ),
    "names": lambda session, asked: names(session, asked("pattern")),
    "trend": lambda session, asked: name_trend(session, asked("op"), asked("layer")),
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
            return outline(self._chosen(stored)) | {"version": self._version(stored)}

    def run_names(self, pattern: str | None) -> list[str]:
        with self.store.snapshot() as stored:
            return list(select_runs(self._chosen(stored), pattern))

    def part(self, name: str, asked: dict[str, str]) -> bytes:
        if name not in _PARTS:
            raise unknown("part of the page", name, _PARTS)
        with self.store.snapshot() as stored:
            answer = self._answer_to(name, frozenset(asked.items()), self._version(stored))
            with answer.lock:
                if answer.content is None:
                    answer.content = as_json(
                        _PARTS[name](Session(self.store, self._chosen(stored)), asked.get)
                    )
                return answer.content

    def _chosen(self, stored: Manifest) -> dict[str, RunRecord]:
        return select_runs(stored, self._runs, self._tags)

    def _version(self, stored: Manifest) -> str:
        peaks = self.store.peaks_file()
        return hashlib.sha256(stored.encode() + (peaks.read_bytes() if peaks.exists() else b"")).hexdigest()
