"""What ends a step, where a script does several things that could."""

from __future__ import annotations

from collections.abc import Hashable
from enum import IntEnum


class StepEnd(IntEnum):
    """A job's steps are those of the highest kind that it has. A higher kind starts the count again."""

    # A call of the outermost module, or of a compiled function.
    FORWARD = 0
    # A backward pass, where there is no optimizer.
    BACKWARD = 1
    UPDATE = 2
    # A call of the function that the user named.
    FUNCTION = 3
    # A call of `capture.step()`.
    MARK = 4


class Pacemaker:
    """Several optimizers or models can share a step. One of them sets the pace, until another runs more often."""

    def __init__(self) -> None:
        self._leader: Hashable = None
        self._others: set[Hashable] = set()

    def ends_step(self, source: Hashable) -> bool:
        if self._leader in (None, source) or source in self._others:
            self._leader = source
            self._others.clear()
            return True
        self._others.add(source)
        return False
