"""Profiling an unchanged training command, and storing the result as soon as every rank has written it."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files
from itertools import count
from pathlib import Path

from profdb.capture.context import launch_context
from profdb.capture.plan import VARIABLE, Plan
from profdb.capture.progress import NOTES, Progress, all_progress, is_complete, shortfall
from profdb.ingest.request import IngestError, Outcome
from profdb.model.errors import ProfdbError
from profdb.record.command import running

_POLL_SECONDS = 0.5
# For ranks that are still writing when the process that started them ends.
_GRACE_SECONDS = 120

Say = Callable[[str], None]
StoreFolder = Callable[[Path], list[Outcome]]


@dataclass
class Recording:
    # The command's exit status, or minus the signal that ended it.
    status: int
    # None if nothing was profiled, or the store failed.
    outcome: Outcome | None


def new_name(run: str | None, stored: Container[str], replace: bool) -> str:
    """Checked before the training, which can take days."""
    if run is None:
        moment = datetime.now(UTC).strftime("%Y%m%d-%H%M%S")
        names = (f"{moment}-{number}" if number > 1 else moment for number in count(1))
        return next(name for name in names if name not in stored)
    if not run.strip():
        raise ProfdbError("A run's name cannot be empty.")
    if run in stored and not replace:
        raise ProfdbError(f"There is a run named {run} already. Choose another name, or add --replace.")
    return run


def record(
    command: list[str],
    steps: int,
    skip: int,
    stop: bool,
    keep: str | os.PathLike[str] | None,
    environment: Mapping[str, str] | None,
    store: StoreFolder,
    say: Say,
) -> Recording:
    if not command:
        raise ProfdbError("Give the command that trains, as in `profdb record -- python train.py`.")
    try:
        plan = Plan("", launch_context(command), steps, skip, stop).checked()
    except ValueError as error:
        raise ProfdbError(str(error)) from None
    folder = _new_folder(keep)
    plan = plan._replace(folder=os.fspath(folder))
    outcome, is_saved = None, False
    try:
        with running(
            command, _with_hook(os.environ if environment is None else environment, plan)
        ) as process:
            while not _has_ended(process) and not is_complete(all_progress(folder)):
                pass
            _wait_for_ranks(folder)
            processes = all_progress(folder)
            is_saved = any(each.steps_saved for each in processes)
            for message in _shortfalls(processes, plan, process.returncode):
                say(message)
            outcome = _stored(folder, store, say) if is_saved else None
    finally:
        if is_saved and (outcome is None or outcome.failed):
            say(f"The profile is kept in {folder}, for `profdb ingest`.")
        else:
            shutil.rmtree(folder if keep is None else folder / NOTES, ignore_errors=True)
    return Recording(process.returncode, outcome)


def _new_folder(keep: str | os.PathLike[str] | None) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="profdb-") if keep is None else keep).absolute()
    if folder.is_dir() and any(folder.iterdir()):
        raise ProfdbError(f"{keep} is not empty, and its files would join the run. Choose a new folder.")
    (folder / NOTES).mkdir(parents=True)
    return folder


def _with_hook(environment: Mapping[str, str], plan: Plan) -> dict[str, str]:
    paths = filter(None, (str(files("profdb") / "capture" / "startup"), environment.get("PYTHONPATH")))
    return {**environment, "PYTHONPATH": os.pathsep.join(paths), VARIABLE: json.dumps(plan._asdict())}


def _has_ended(process: subprocess.Popen[bytes]) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(_POLL_SECONDS)
    return process.returncode is not None


def _wait_for_ranks(folder: Path) -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    while time.monotonic() < deadline and any(map(_is_profiling, all_progress(folder))):
        time.sleep(_POLL_SECONDS)


def _is_profiling(progress: Progress) -> bool:
    with suppress(OSError):
        # Signal 0 only asks whether the process exists.
        os.kill(progress.pid, 0)
        return progress.rank is not None and not progress.is_over
    return False


def _shortfalls(processes: list[Progress], plan: Plan, status: int | None) -> list[str]:
    if status and not any(each.steps_seen for each in processes):
        return ["Nothing was profiled: the command failed before its first training step."]
    if not Path(plan.folder, NOTES, "python").exists():
        return [
            "Nothing was profiled: no Python loaded the hook, which comes through PYTHONPATH. The command must not "
            "reset that, use `python -I` or `-E`, or start a container. Python must be 3.9 or later."
        ]
    if not processes:
        return ["Nothing was profiled: the command imported neither PyTorch, JAX nor TensorFlow."]
    # Launchers and the workers of a data loader import the framework too, and take no steps.
    ranks = [each for each in processes if each.rank is not None]
    telling = ranks or [max(processes, key=lambda each: each.steps_seen)]
    by_message: dict[str | None, list[int]] = {}
    for each in telling:
        by_message.setdefault(shortfall(each, plan), []).append(each.rank or 0)
    return [
        message if len(by_message) == 1 else f"Rank {', '.join(map(str, sorted(own)))}: {message}"
        for message, own in by_message.items()
        if message
    ]


def _stored(folder: Path, store: StoreFolder, say: Say) -> Outcome | None:
    try:
        outcome = store(folder)[0]
    except IngestError as error:
        outcome = error.outcomes[0]
    except (ProfdbError, OSError) as error:
        say(str(error))
        return None
    for message in outcome.messages:
        say(message)
    if outcome.status != "refused":
        say(f"{outcome.run}: {outcome.status} ({outcome.detail})")
    return outcome
