"""What happens where the cache cannot be used."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def optional(action: str, *faults: type[Exception]) -> Iterator[None]:
    """The cache only saves time, so its faults stop nothing."""
    try:
        yield
    except faults as error:
        logging.getLogger("profdb").warning(
            "The store's history cache could not be %s, so `changes` and the page may be slower: %s",
            action,
            error,
        )
