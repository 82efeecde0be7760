"""How far each process has come. They tell each other, and `profdb record`, through files in the folder."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import NamedTuple

from .plan import Plan

# Hidden, so that ingest passes it by.
NOTES = ".profdb-capture"


class Progress(NamedTuple):
    """Of a process that has imported a framework."""

    pid: int
    steps_seen: int = 0
    # Known from when the process starts to profile.
    rank: int | None = None
    world_size: int = 1
    steps_saved: int = 0
    # Whether it will write nothing more.
    is_over: bool = False
    # Why it saved fewer steps than planned, unless it simply ran out of them.
    obstacle: str | None = None


def write_whole(path: Path, content: object) -> None:
    draft = path.with_name(f".{os.urandom(8).hex()}")
    draft.write_text(json.dumps(content, indent=1) + "\n", "utf-8")
    draft.replace(path)


def claim(folder: Path, name: str) -> bool:
    """True for the first process that asks."""
    try:
        (folder / NOTES / name).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def all_progress(folder: Path) -> list[Progress]:
    return [Progress(**json.loads(path.read_text("utf-8"))) for path in folder.glob(f"{NOTES}/*.json")]


def is_complete(processes: list[Progress]) -> bool:
    """Whether every rank of the job is done with profiling."""
    ranks = [each for each in processes if each.rank is not None]
    return bool(ranks) and sum(each.is_over for each in ranks) >= max(each.world_size for each in ranks)


def shortfall(progress: Progress, plan: Plan) -> str | None:
    """Why a process that has ended saved fewer steps than planned."""
    seen, saved = progress.steps_seen, progress.steps_saved
    if saved >= plan.steps:
        return None
    outcome = f"Only {saved} of {plan.steps} steps were profiled" if saved else "Nothing was profiled"
    if progress.obstacle:
        return f"{outcome}: {progress.obstacle}"
    if not seen:
        return (
            f"{outcome}: no training step was seen. A step ends with the update of a torch.optim optimizer, a call "
            "of a jitted JAX function that takes a gradient, or a batch of Keras's fit. In any other loop, call "
            "step() on what profdb.capture returns."
        )
    if not progress.is_over:
        return f"{outcome}: the process was killed before it had written its profile."
    return (
        f"{outcome}: the training ended after {seen} step{'s' * (seen != 1)}, and the warm-up takes {plan.skip}. "
        f"Train for {plan.skip + plan.steps} steps, or {'profile' if saved else 'skip'} fewer."
    )
