"""A finding about one file."""

from typing import Literal, NamedTuple

Severity = Literal["error", "warning", "info"]

LOST_KERNELS, NO_KERNELS, MPS, MERGED_RANKS = "lost_kernels", "no_kernels", "mps", "merged_ranks"
# The codes of a capture that lacks some or all of its accelerator's work, or does not tell whose that is.
# No advice or verdict on time rests on one.
HOLES = (LOST_KERNELS, NO_KERNELS, MPS, MERGED_RANKS)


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
