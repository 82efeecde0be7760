"""A finding about one file."""

from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "info"]


class Problem(NamedTuple):
    path: str
    severity: Severity
    code: str
    # Continues a sentence that starts with the path.
    message: str
    line: int | None = None

    @property
    def sentence(self) -> str:
        return f"{self.path}{f' (line {self.line})' if self.line else ''} {self.message}"
