"""Tags: facts about a run, as text."""

from collections.abc import Mapping

from profdb.model.errors import ProfdbError
from profdb.model.text import storable

Tags = Mapping[str, object] | None


def checked_tags(tags: Tags) -> dict[str, str]:
    if not all(tags or ()):
        raise ProfdbError("A tag needs a key.")
    return {storable(key): storable(tag_text(value)) for key, value in (tags or {}).items()}


def tag_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
