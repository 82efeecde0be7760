"""Tags: facts about a run, as text."""

from collections.abc import Mapping
from functools import lru_cache

from profdb.capture.secrets.masking import masked
from profdb.model.errors import ProfdbError
from profdb.model.text import storable

Tags = Mapping[str, object] | None


@lru_cache(2**12)
def is_secret(key: str, value: str) -> bool:
    """Whether a setting must not become a tag, since tags reach pages and pull requests."""
    return masked(value, key) != value


def checked_tags(tags: Tags) -> dict[str, str]:
    if not all(tags or ()):
        raise ProfdbError("A tag needs a key.")
    return {storable(key): storable(tag_text(value)) for key, value in (tags or {}).items()}


def tag_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
