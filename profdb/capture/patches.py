"""Replacing other people's functions for a while."""

from __future__ import annotations

from contextlib import ExitStack


class Patches(ExitStack):
    def replace(self, owner: object, name: str, value: object) -> None:
        original = getattr(owner, name)
        setattr(owner, name, value)
        self.callback(swap, owner, name, value, original)


def swap(owner: object, name: str, old: object, new: object) -> None:
    """Unless someone else has replaced it meanwhile, whose patch would be lost."""
    if getattr(owner, name) is old:
        setattr(owner, name, new)
