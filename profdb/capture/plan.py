"""Which steps to profile, and where to write them."""

from __future__ import annotations

import re
from typing import NamedTuple

STEPS, SKIP = 5, 3
# Of each reason. Each costs a pause, and as much room as the first.
MAX_WINDOWS = 5
# Tells the processes of `profdb record` the folder. The plan lies there, since a variable's size is limited.
VARIABLE = "PROFDB_RECORD"


class Plan(NamedTuple):
    folder: str = ""
    # The tags that are known before the training starts, with secrets masked.
    context: dict[str, str] = {}  # noqa: RUF012
    # Files are named from the first of these folders that holds them, else from the last.
    roots: tuple[str, ...] = ()
    # With none, the steps are only timed.
    steps: int = STEPS
    skip: int = SKIP
    # Whether the process ends after the first window.
    stop: bool = False
    # It ends after this many steps in any case.
    stop_after: int | None = None
    # The function whose calls are the steps.
    step_at: str | None = None
    every: int | None = None
    max_windows: int = MAX_WINDOWS
    lines: bool = True
    # What ends a step, where an earlier recording has shown it, such as "update".
    step_ends_at: str | None = None
    # After the warm-up, the job waits for its turn each time it has taken this many steps.
    turn_steps: int | None = None
    # Whether it notes the files of the modules that it has imported.
    notes_modules: bool = False

    def checked(self) -> Plan:
        if self.steps < 0:
            raise ValueError("The number of steps to profile cannot be negative.")
        if self.skip < 1:
            raise ValueError("Skip at least one step, since a step starts where the one before it ends.")
        if self.stop_after is not None and self.stop_after < 1:
            raise ValueError("Stop after at least one step.")
        if self.every is not None and self.every <= self.steps:
            raise ValueError(f"A window has {self.steps} steps, so windows must be more than that apart.")
        if self.max_windows < 0:
            raise ValueError("The number of later windows cannot be negative.")
        if self.step_at is not None and not re.fullmatch(r"\w+([.:]\w+)*", self.step_at):
            raise ValueError(
                f"{self.step_at} is no function's name. Write it as `step`, `Trainer.step` or `engine.loop:step`."
            )
        return self
