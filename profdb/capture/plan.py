"""Which steps to profile, and where to write them."""

from __future__ import annotations

from typing import NamedTuple

STEPS, SKIP = 5, 3
# Carries the plan, as JSON, from `profdb record` to the processes of its command.
VARIABLE = "PROFDB_RECORD"
# Beside the profiles, with the run's tags.
CONTEXT_FILE = "profdb-context.json"


class Plan(NamedTuple):
    folder: str
    # The tags that are known before the training starts.
    context: dict[str, str]
    steps: int = STEPS
    skip: int = SKIP
    # Whether the process ends after the last profiled step.
    stop: bool = False

    def checked(self) -> Plan:
        if self.steps < 1:
            raise ValueError("Profile at least one step.")
        if self.skip < 1:
            raise ValueError("Skip at least one step, since a step starts where the one before it ends.")
        return self
