"""What a capture says, on the standard error of the user's process."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .secrets.masking import masked

_CAUSE_CHARACTERS = 300
_said: set[str] = set()


def say(message: str) -> None:
    # A closed stream is no reason to stop a training. Nor is one that a signal has found in use.
    with suppress(OSError, ValueError, RuntimeError):
        print(f"profdb: {message}", file=sys.stderr, flush=True)


def say_once(message: str) -> None:
    if message not in _said:
        _said.add(message)
        say(message)


@contextmanager
def reported(consequence: str) -> Iterator[None]:
    """Around work whose failure must not reach the training."""
    try:
        yield
    except Exception as error:
        say_once(f"{consequence} ({cause_of(error)}).")


def cause_of(error: BaseException) -> str:
    text = masked(" ".join(str(error).split()))
    return f"{type(error).__name__}: {text[:_CAUSE_CHARACTERS].removesuffix('.')}"
