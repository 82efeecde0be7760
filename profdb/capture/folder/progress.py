"""How far each process has come. They tell each other, and `profdb record`, through files in the folder."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from ..plan import Plan
from .files import write_whole

# Hidden, so that ingest passes it by.
NOTES = ".profdb-capture"
PLAN_NOTE = "plan"
# `profdb record` touches this when it gets the signal that asks for a window.
SIGNAL_NOTE = "signal"
# That a Python has loaded the hook, and that one has imported a framework.
PYTHON_NOTE, FRAMEWORK_NOTE = "python", "framework"
# The file of each imported module, by the module's name.
MODULES_NOTE = "modules"


class Progress(NamedTuple):
    """Of a process that has taken a step, or has failed."""

    pid: int
    parent: int = 0
    # When this was noted, which is not at every step.
    steps_seen: int = 0
    # Known from when the process starts to write.
    rank: int | None = None
    world_size: int = 1
    # Of the first window.
    steps_saved: int = 0
    # Whether the first window stays as it is.
    is_settled: bool = False
    # The folders of the later windows that it has saved, with what to say of each.
    later_windows: dict[str, str] = {}  # noqa: RUF012
    is_closed: bool = False
    # Whether other threads or processes may have been at work for it, as it closed.
    has_helpers: bool = True
    # Why it saved fewer steps than planned, unless it simply ran out of them.
    obstacle: str | None = None


class Notes:
    """One process's notes in a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.progress = folder, Progress(os.getpid(), os.getppid())
        name = os.urandom(8).hex()
        self._file, self.scratch = folder / NOTES / f"{name}.json", folder / NOTES / name

    def update(self, **changes: Any) -> None:
        self.progress = self.progress._replace(**changes)
        self._file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(self._file, self.progress._asdict())

    def claim_rank(self, rank: int, world_size: int) -> bool:
        is_free = claim(self.folder, f"rank{rank}")
        if is_free:
            self.update(rank=rank, world_size=world_size)
        return is_free

    def release_rank(self) -> None:
        """Another attempt can then use the folder."""
        if self.progress.rank is not None:
            (self.folder / NOTES / f"rank{self.progress.rank}").unlink(missing_ok=True)
            self.progress = self.progress._replace(rank=None)

    def withdraw(self) -> None:
        self.release_rank()
        self._file.unlink(missing_ok=True)


def claim(folder: Path, name: str) -> bool:
    """True for the first process that asks."""
    (folder / NOTES).mkdir(parents=True, exist_ok=True)
    try:
        (folder / NOTES / name).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def is_claimed(folder: Path, name: str) -> bool:
    return (folder / NOTES / name).exists()


def all_progress(folder: Path) -> list[Progress]:
    found = []
    for path in folder.glob(f"{NOTES}/*.json"):
        try:
            found.append(Progress(**json.loads(path.read_text("utf-8"))))
        except FileNotFoundError:
            # Its process has withdrawn it.
            continue
    return found


def ranks_of(processes: list[Progress]) -> list[Progress]:
    """All ranks of the job, or none while one is missing."""
    ranks = [each for each in processes if each.rank is not None]
    return ranks if all(len(ranks) >= each.world_size for each in ranks) else []


def is_settled(processes: list[Progress]) -> bool:
    ranks = ranks_of(processes)
    return bool(ranks) and all(each.is_settled for each in ranks)


def evaluation_folder(folder: Path) -> Path:
    """Forward passes are written aside, since a training may follow them, also in another process."""
    return folder / NOTES / "evaluation"


def adopt_evaluation(folder: Path) -> bool:
    """When the job has ended: if it trained nothing, its forward passes are the run."""
    aside = evaluation_folder(folder)
    if not aside.is_dir() or any(each.steps_seen for each in all_progress(folder)):
        return False
    for path in [*aside.iterdir(), *aside.glob(f"{NOTES}/*")]:
        if path.name != NOTES:
            path.replace(folder / path.relative_to(aside))
    return True


def taken(plan: Plan) -> str:
    return f"{plan.folder} already holds a capture. Choose another folder, or delete it."


def shortfall(progress: Progress, plan: Plan) -> str | None:
    """Why a process that has ended saved fewer steps than planned."""
    seen, saved = progress.steps_seen, progress.steps_saved
    if saved >= plan.steps:
        return None
    outcome = f"Only {saved} of {plan.steps} steps were profiled" if saved else "Nothing was profiled"
    if progress.obstacle:
        return f"{outcome}: {progress.obstacle}"
    if not seen and plan.step_at:
        return f"{outcome}: the main thread called no function named {plan.step_at}."
    if not seen:
        return (
            f"{outcome}: no step was seen. A step ends with the update of a torch.optim optimizer, a call of a "
            "model or of a jitted JAX function, or a batch of Keras. For any other loop, name its function with "
            "--step-at, or call step() on what profdb.capture returns."
        )
    if not progress.is_closed:
        return f"{outcome}: the process was killed before it had written its profile."
    return (
        f"{outcome}: the job ended after {seen} step{'s' * (seen != 1)}, and the warm-up takes {plan.skip}. "
        f"Run it for {plan.skip + plan.steps} steps, or {'profile' if saved else 'skip'} fewer."
    )
