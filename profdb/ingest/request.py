"""What an ingest is asked to do, and what became of each run."""

import re
from dataclasses import dataclass, field
from typing import Literal

from profdb.model.errors import ProfdbError, unknown
from profdb.model.problems import Problem

INPUT_PATTERN = (
    r"IteratorGetNext|DataLoader|(?i:(load|next|get|fetch|read)[_ -]?(batch|data)\b|data[_ -]?(load|fetch))"
)


@dataclass(frozen=True)
class ReadOptions:
    """The options that decide what is stored, so that a change of one reads a run again."""

    reader: str | None = None
    events: bool = True
    input_pattern: str = INPUT_PATTERN
    step_pattern: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.reader is not None:
            from profdb.readers.registry import all_readers

            if self.reader not in all_readers():
                raise unknown("reader", self.reader, all_readers())
        for name, pattern in (("input", self.input_pattern), ("step", self.step_pattern or "")):
            try:
                re.compile(pattern)
            except re.error as error:
                raise ProfdbError(f"The {name} pattern is no regular expression: {error}.") from error


@dataclass(frozen=True)
class Request:
    paths: list[str]
    run: str | None = None
    tags: dict[str, str] = field(default_factory=dict)
    date: str | None = None
    replace: bool = False
    options: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        if not self.paths:
            raise ProfdbError("There is no path to ingest.")
        if self.run is not None and not self.run.strip():
            raise ProfdbError("A run's name cannot be empty.")


@dataclass
class Outcome:
    run: str
    status: Literal["stored", "replaced", "unchanged", "refused"]
    # What was found, or why the run was refused.
    detail: str = ""
    # Their paths are as the caller would write them.
    problems: list[Problem] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return self.status == "refused" or any(problem.severity == "error" for problem in self.problems)

    @property
    def messages(self) -> list[str]:
        """Each problem, and the refusal if there was one, as sentences."""
        refusal = (
            [f"Run {self.run} was not stored. {self.detail}".strip()] if self.status == "refused" else []
        )
        return [problem.sentence for problem in self.problems] + refusal


class IngestError(ProfdbError):
    """Some input was refused or damaged. Everything else was stored, as `outcomes` shows."""

    def __init__(self, outcomes: list[Outcome]) -> None:
        super().__init__("\n".join(text for each in outcomes if each.failed for text in each.messages))
        self.outcomes = outcomes
