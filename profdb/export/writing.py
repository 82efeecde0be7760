"""Files that users ask for appear whole or not at all."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from profdb.model.errors import ProfdbError
from profdb.model.text import os_cause


@contextmanager
def written(path: Path) -> Iterator[Path]:
    """A draft to write to, which then takes the place of `path`."""
    if path.is_char_device() or path.is_fifo():
        yield path
        return
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ProfdbError(f"Cannot write {path}: {os_cause(error)}.") from error
