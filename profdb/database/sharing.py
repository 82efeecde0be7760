"""The methods that show runs to other people and programs."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from profdb.database.base import Base, PathLike
from profdb.model.errors import ProfdbError
from profdb.model.tags import Tags
from profdb.query.selection import Runs, diff_sides, select_runs

if TYPE_CHECKING:
    from profdb.web.server import Server

HOST, PORT, QUERY_SECONDS = "127.0.0.1", 8470, 10


class Sharing(Base):
    def html(
        self, path: PathLike, runs: Runs = None, *, tags: Tags = None, diff: tuple[str, str] | None = None
    ) -> Path:
        """Write one page that works offline. `diff` names two runs, or globs or tags of groups, to compare."""
        from profdb.export.writing import written
        from profdb.query.session import Session
        from profdb.web.content import gather
        from profdb.web.page import page_text

        with self._store.snapshot() as stored:
            compared = (
                [run for side in diff_sides(stored, *diff, tags, group=True) for run in side] if diff else []
            )
            chosen = [] if diff and runs is None else list(select_runs(stored, runs, tags))
            if not (chosen or compared):
                raise ProfdbError(f"The store {self.path} has no runs. Add some with `profdb ingest PATH`.")
            content = gather(Session(self._store, select_runs(stored, [*chosen, *compared])), diff)
        with written(Path(path)) as draft:
            draft.write_text(page_text(content), "utf-8")
        return Path(path)

    def serve(
        self,
        runs: Runs = None,
        *,
        tags: Tags = None,
        host: str = HOST,
        port: int = PORT,
        allowed_hosts: str | Iterable[str] = (),
        query_seconds: float = QUERY_SECONDS,
    ) -> "Server":
        """Serve the live page in the background. The result has its `url`, and `wait()` and `close()`."""
        from profdb.web.live import LiveStore
        from profdb.web.server import Server

        live = LiveStore(self._store, runs if runs is None or isinstance(runs, str) else list(runs), tags)
        names = [allowed_hosts] if isinstance(allowed_hosts, str) else allowed_hosts
        return Server(live, host, port, names, query_seconds)

    def export(
        self,
        path: PathLike,
        views: str | Iterable[str] | None = None,
        runs: Runs = None,
        *,
        tags: Tags = None,
        format: str | None = None,
    ) -> list[Path]:
        """Write views as `parquet` or `csv`, to a file or one each to a folder; or a run as a `trace`."""
        from profdb.export import export

        with self._session(runs, tags) as session:
            return export(
                session, Path(path), [views] if isinstance(views, str) else list(views or ()), format
            )
