"""`profdb.capture`: a session that the script starts itself, and that reports and stores what it wrote."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from .plan import SKIP, STEPS, Plan
from .progress import all_progress, claim, is_complete, shortfall
from .session import Session, say

if TYPE_CHECKING:
    from subprocess import Popen


class Capture(Session):
    """It ends with its `with` block, with `close()`, or with the process."""

    def __init__(self, plan: Plan, store: str | None) -> None:
        self._store = store
        self._ingesting: Popen[bytes] | None = None
        super().__init__(plan)

    def __enter__(self) -> Capture:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        super().close()
        if not self._progress.is_over:
            self._progress = self._progress._replace(is_over=True)
            with suppress(OSError):
                # The training may have run in children of this process.
                if not any(each.steps_seen for each in all_progress(self._folder)):
                    self._report()
        if self._ingesting:
            self._ingesting.wait()

    def _end(self, obstacle: str | None) -> None:
        """The last rank to finish stores the run, in another process, while the training goes on."""
        import subprocess

        super()._end(obstacle)
        self._report()
        if not self._progress.steps_saved:
            return
        if self._progress.rank == 0:
            say(f"Wrote the profile to {self._folder}.")
        if self._store and is_complete(all_progress(self._folder)) and claim(self._folder, "ingest"):
            words = ["ingest", self._plan.folder, "--store", self._store, "--jobs", "1"]
            self._ingesting = subprocess.Popen(
                [sys.executable, "-m", "profdb", *words], stdin=subprocess.DEVNULL, stdout=2
            )

    def _report(self) -> None:
        if not self._has_failed and (message := shortfall(self._progress, self._plan)):
            say(message)

    def _after_fork(self) -> None:
        super()._after_fork()
        self._ingesting = None


def capture(
    folder: str | os.PathLike[str],
    *,
    steps: int = STEPS,
    skip: int = SKIP,
    tags: Mapping[str, object] | None = None,
    store: str | os.PathLike[str] | None = None,
    ingest: bool = True,
) -> Capture:
    """From now on, let `skip` training steps pass and profile the next `steps` into `folder`.

    Unless `ingest` is false, the folder is then stored as a run of its name. Call it in every rank.
    """
    from .context import launch_context, tag_texts

    command = getattr(sys, "orig_argv", ["python", *sys.argv])
    context = launch_context([Path(command[0]).name, *command[1:]]) | tag_texts(tags or {})
    plan = Plan(os.path.abspath(folder), context, steps, skip).checked()  # noqa: PTH100
    # The script may change its working folder before the run is stored.
    place = os.fspath(store or os.environ.get("PROFDB_STORE") or ".profdb")
    place = place if ":/" in place else os.fspath(Path(place).expanduser().absolute())
    return Capture(plan, place if ingest else None)
