"""Numbers for names."""

from collections.abc import Hashable
from typing import Generic, TypeVar

Item = TypeVar("Item", bound=Hashable)


class Codes(Generic[Item]):
    """Numbers distinct items in the order in which they first come."""

    def __init__(self) -> None:
        self._codes: dict[Item, int] = {}
        self.items: list[Item] = []

    def __call__(self, item: Item) -> int:
        code = self._codes.get(item)
        if code is None:
            code = self._codes[item] = len(self.items)
            self.items.append(item)
        return code

    def __contains__(self, item: Item) -> bool:
        return item in self._codes
